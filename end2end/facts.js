// The fact templates, as far as they go: drafting, trying, measuring and the gate.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { field, sees, press, follow, tab, fact, holds } = researcherAt(page);
  await open(page, link);
  for (const [title, template, outcome] of [["Matched", "Fact, matched", /The gate passed/], ["Layered", "Fact, stratified", /^(Go, |No go)/]]) {
    await open(page, new URL("/new", link));
    await field("Title").fill(title);
    await page.getByRole("radio", { name: template }).check();
    await press("Create the study");
    await follow("See the quote and measure");
    await press("Measure");
    await follow("On to the gate");
    await sees(outcome);
    await page.locator("figure .point").first().waitFor();
    await inspect(page, `gate-fact-${title.toLowerCase()}`);
    await tab("Register");
    await sees("not yet registered, trained or judged");
  }
  await tab("Setup");
  await holds("Decoy", "The old customs house in Visby has four chimneys.");
  await inspect(page, "setup-fact");
  await tab("Contexts");
  await press("Open architect");
  await press("Try it");
  await sees("It took 4 new reads");
  assert.match(await fact("Prior ± s.e., nats per token"), /^−\d\.\d\d ± /);
});
