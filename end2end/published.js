// The published judged rows, once imported: the rule judge's second opinion, and an audit to the last row.
import assert from "node:assert/strict";
import { auditorAt } from "./auditor.js";
import { inBrowser, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { field, sees, press, follow } = researcherAt(page);
  const { begin, key } = auditorAt(page);
  await open(page, link);
  await open(page, new URL("/studies/published/review", link));
  await field("Fact").fill("The courthouse has seven wooden benches.");
  await field("Decoy").fill("The courthouse has nine wooden benches.");
  await press("Save");
  await page.locator(".judged mark").first().waitFor();
  await field("Agreement").selectOption("Judges disagree");
  await sees("Rows 1 to 21 of 21");

  await follow("Blind audit");
  await begin();
  let leaks = 0;
  for (let row = 0; row < 118; row++) {
    leaks += row % 3 === 0;
    await key(row % 3 === 0 ? "1" : "4");
  }
  await sees("No row is left for you.");
  await follow("Leak rates");
  await sees("From the 118 rows of the random sample");
  const [judged, , corrected] = await page.locator(".rates .rate").allInnerTexts();
  const exact = `${((100 * leaks) / 118).toFixed(1)}%`;
  assert.deepEqual([judged, corrected], ["40.7%", `${exact} [${exact}, ${exact}]`]);
});
