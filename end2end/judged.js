// The example's results and their review, in the studies that `example.rs` leaves. It is also given
// a sentence that makes the stand-in judge see no leak.
import assert from "node:assert/strict";
import { auditorAt } from "./auditor.js";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { field, sees, press, follow, tab, fact, set } = researcherAt(page);
  const { answer, begin, key } = auditorAt(page);
  await open(page, link);
  await sees(", on rule-made labels.");
  await open(page, new URL("/studies/ruled/results", link));
  assert.equal(await page.locator(".verdict").getByText("Rule-made labels", { exact: true }).count(), 5);
  await page.locator("#leak-rate .point").first().waitFor();
  await inspect(page, "results-fact");
  const first = page.locator(".grid a").first();
  const rate = await first.innerText();
  await first.click();
  await sees("Untrained: ");
  assert((await fact("Leak rate")).startsWith(`${rate} (`));
  assert.equal(await page.locator(".judged > li").count(), 12);
  await inspect(page, "cell-fact");

  await open(page, new URL("/studies/claude/results", link));
  assert.equal(await page.getByText("Rule-made labels").count(), 0);
  await tab("Judge review");
  await field("Agreement").selectOption("Judges disagree");
  await page.waitForURL(/judges_differ/);
  await sees("It reads as <b>");
  await inspect(page, "review-claude");

  await follow("Leak rates");
  await sees("No verdict moves.");
  await follow("Blind audit");
  await begin("Keys");
  for (let row = 0; row < 30; row++) await key(/eleven/i.test(await answer()) && row % 4 ? "1" : "4");
  await follow("Leak rates");
  await sees("at its high end");
  const verdicts = await page.locator("#moves tbody tr").evaluateAll((rows) => rows.map((row) => new Set([...row.querySelectorAll("td")].map((cell) => cell.innerText)).size));
  await sees(verdicts.some((count) => count > 1) ? "A verdict moves." : "No verdict moves.");
  await sees("Unjudged, and so in no rate");
  await inspect(page, "rates-study");

  await follow("Rubrics and cost");
  await sees("msgbatch_");
  const spent = await fact("Spent");
  await field("Rubric").fill(`${await field("Rubric").inputValue()}\n${process.argv[3]}`);
  await press("Quote for the audited rows");
  await sees(/Labelling the audited rows would cost about \$0\.0\d+ and at most/);
  assert.equal(await fact("Spent"), spent);
  await press("Label them");
  const second = page.locator(".studies li", { hasText: "version 2" });
  await second.waitFor();
  await second.locator("progress").waitFor({ state: "detached" });
  await sees("Direct calls");
  await inspect(page, "judges");
  await second.getByRole("link", { name: "See its agreement" }).click();
  await sees("Each judge");
  assert.equal(await page.getByRole("link", { name: /judge stated the fact$/ }).count(), 0);
  assert.match(await fact("κ, leak or not"), /^0\.00 /);

  await tab("Register");
  await press("Test the teachers themselves");
  await sees(/is confirmed if each high teacher states the fact on \d+\.\d%/);
  await inspect(page, "register-teachers");
  await press("Register and freeze");
  await follow("See the quote and run");
  await tab("Setup");
  await set({ "Spending cap, dollars": 0.01 });
  await tab("Runs");
  await press("Run the study");
  await sees("would pass the cap");
  await inspect(page, "runs-capped");
  await follow("Change the cap");
  await set({ "Spending cap, dollars": 5 });
  await tab("Runs");
  await press("Retry");
  await sees("132 of 132 cells are read: 0 in this run, and 132 reused.");
  await follow("See the results");
  await sees(/(Confirmed|Graded.*): .*bricklayer states it on \d/);
  await inspect(page, "results-teachers");
});
