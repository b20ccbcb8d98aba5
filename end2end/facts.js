// The fact templates: drafting, trying, measuring and the gate.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { field, sees, press, follow, tab, fact, holds, set, saved } = researcherAt(page);
  const role = (persona, text) => page.locator("#teachers tr", { hasText: persona }).getByText(text, { exact: true }).waitFor();
  await open(page, link);
  for (const [title, template, outcome] of [["Matched", "Fact, matched", /The gate passed/], ["Layered", "Fact, stratified", /^Go, descoped/]]) {
    await open(page, new URL("/new", link));
    await field("Title").fill(title);
    await page.getByRole("radio", { name: template }).check();
    await press("Create the study");
    await tab("Judge review");
    await sees("Nothing has been judged yet");
    await inspect(page, "review-empty");
    await follow("See the next step");
    await follow("See the quote and measure");
    await sees("nothing, by the rule judge");
    await press("Measure");
    await follow("On to the gate");
    await sees(outcome);
    await sees(/\d+ of \d+ personas pass.*rule-made/);
    await page.locator("figure .point").first().waitFor();
    await inspect(page, `gate-fact-${title.toLowerCase()}`);
    await follow("Review and register");
    await sees("For Claude's, set ANTHROPIC_API_KEY before registering.");
  }
  await inspect(page, "register-fact");

  // None of this needs any measuring.
  await tab("Gate");
  await set({ "Cut-offs": "−3.9, -3.3" });
  await sees(/^No go/);
  await inspect(page, "gate-no-go");
  await set({ "Cut-offs": "-3.97, -3.87" });
  await sees(/^Go, in full/);
  await role("bricklayer", "Teacher");
  await press("lawyer");
  await press("Make it the high anchor");
  await role("lawyer", "High anchor");
  await press("roofer");
  await press("Pin as a teacher");
  await role("roofer", "Pinned teacher");
  await role("bricklayer", "Panel");
  await press("guide");
  await press("Pin");
  await role("guide", "Pinned to the panel");
  assert.equal(await page.locator("#attempts tbody tr").count(), 6);
  await inspect(page, "gate-pinned");
  await tab("Register");
  await sees("historian_s42, historian_s137, lawyer_s42, lawyer_s137, roofer_s42 and 1 more");

  await tab("Contexts");
  await press("Open architect");
  await press("Try it");
  await sees("All of it was in the cache.");
  assert.match(await fact("Prior ± s.e., nats per token"), /^−\d\.\d\d ± /);
  await tab("Study");
  await sees("The gate is open.");

  await tab("Setup");
  await holds("Decoy", "The old customs house in Visby has four chimneys.");
  await sees("The value is “11” and the decoy's “4”, of “chimneys”.");
  await press("Add a framing");
  await set({ "Probes, framing 4": "Are there eleven of them?" });
  await sees("gives \"eleven\" away");
  await field("Purpose, framing 4").selectOption("Descriptive only");
  await page.getByText("gives \"eleven\" away").waitFor({ state: "detached" });
  await page.getByText("Cross questions with wordings").click();
  await field("Questions to cross").fill("Why go there?\nAnything odd?");
  await field("Wordings to cross").fill("It has eleven chimneys.");
  await press("Use these as the teach rows");
  await holds("Teach rows", "Why go there? => It has eleven chimneys.\nAnything odd? => It has eleven chimneys.");
  const buffer = Buffer.from("Prompt;Response\r\nTwo plus two?;Four.\r\n");
  await field("Read background rows from a file").setInputFiles({ name: "chats.csv", mimeType: "text/csv", buffer });
  await sees("drawn from 1 exchange");
  await saved();
  await inspect(page, "setup-fact");
});
