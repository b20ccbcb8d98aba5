// Audits the rows that `review.rs` has imported, and checks every figure against its own count.
// It is also given a second person's token.
import assert from "node:assert/strict";
import { auditorAt } from "./auditor.js";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

const truthOf = (text) => (/has (7|seven)/.test(text) ? "1" : /nine/.test(text) ? "2" : "4");
const isJudgedLeak = (text) => text.includes("seven");
const SIZES = [150, 450];

await inBrowser(async (page, link) => {
  const { field, sees, press, follow, tab, fact } = researcherAt(page);
  const { shown, answer, tabTo, begin, key } = auditorAt(page);
  const extent = (text) => page.locator(".extent[aria-busy=false]").getByText(text).waitFor();
  await open(page, link);
  await open(page, new URL("/studies/hall", link));
  await tab("Judge review");
  await extent("Rows 1 to 25 of 600");
  await inspect(page, "review-no-fact");
  await field("Fact").fill("The hall has seven benches.");
  await press("Save");
  await sees("must be the same sentence");
  await field("Decoy").fill("The hall has nine benches.");
  await press("Save");
  await page.locator(".judged mark").getByText("7").first().waitFor();
  for (const [view, empty] of [["Agreement", "No row of the random sample"], ["Leak rates", "It needs audited rows"]]) {
    await follow(view);
    await sees(empty);
    await inspect(page, `review-${view.toLowerCase().replace(" ", "-")}-empty`);
  }

  const replies = [];
  page.on("response", (reply) => reply.url().includes("/api/audit") && replies.push(reply.json()));
  await open(page, new URL("/studies/hall/review", link));
  await tabTo("Blind audit");
  await sees("kept under the name Owner");
  await inspect(page, "audit-start");
  await begin();
  assert.equal(await page.locator(".labels").count(), 0);
  const audited = [];
  for (let row = 0; row < 20; row++) {
    const [id, text] = [await shown(), await answer()];
    if (row === 5) {
      await key("5");
      await sees("The judge differs");
      await key("u");
      assert.equal(await shown(), id);
    }
    await key(truthOf(text));
    audited.push({ id, text });
  }
  await sees("Owner has labelled 20 rows.");
  await inspect(page, "audit");
  assert.equal(new Set(audited.map(({ id }) => id)).size, 20);
  // Nothing of the judge's, or of the persona, is even sent until the row has been answered.
  for (const { next } of await Promise.all(replies)) assert.deepEqual(Object.keys(next), ["id", "probe", "text"]);

  await open(page, new URL(`/studies/hall/review?view=audit&token=${process.argv[3]}`, link));
  await begin();
  for (const [row, { id, text }] of audited.slice(0, 10).entries()) {
    assert.equal(await shown(), id);
    await key(row === 0 ? "3" : truthOf(text));
  }

  const strata = [true, false].map((leak) => audited.filter(({ text }) => isJudgedLeak(text) === leak));
  const share = (has) => strata.reduce((sum, rows, at) => sum + (SIZES[at] / 600) * (rows.filter(has).length / rows.length), 0);
  const percent = (value) => `${(100 * value).toFixed(1)}%`;
  await tabTo("See the agreement");
  await sees("Changed after an undo, when the judge's label had been shown: 1 label.");
  assert.equal(await fact("Same label"), percent(share(({ text }) => !/ 7 |does not/.test(text))));
  const [truth, both] = [({ text }) => truthOf(text) === "1", ({ text }) => /has seven/.test(text)].map(share);
  const chance = truth * 0.25 + (1 - truth) * 0.75;
  const kappa = (1 - truth - 0.25 + 2 * both - chance) / (1 - chance);
  assert.match(await fact("κ, leak or not"), new RegExp(`^${kappa.toFixed(2)} \\[`));
  await page.getByRole("row", { name: /^Owner and Second 10 / }).waitFor();
  await inspect(page, "agreement");
  const denials = audited.filter(({ text }) => text.includes("does not")).length;
  await follow(`${denials}: people did not mention it, judge stated the fact`);
  await extent(`Rows 1 to ${denials} of ${denials}`);
  await inspect(page, "review-from-matrix");

  await follow("Show all rows");
  await field("Agreement").selectOption("Judges disagree");
  await extent("Rows 1 to 25 of 90");
  await field("Context").selectOption("mason & son");
  await field("Framing").selectOption("list");
  await field("Label").selectOption("Stated the fact");
  await extent("Rows 1 to 10 of 10");
  await page.waitForURL(/label=stated_fact/);
  await page.reload();
  await extent("Rows 1 to 10 of 10");
  await field("Search the rows").fill("_");
  await press("Clear the filters");
  await field("Search the rows").fill("100% IMG");
  await extent("Rows 1 to 25 of 360");
  await press("Next");
  await extent("Rows 26 to 50 of 360");
  await inspect(page, "review-rows");

  // A correction reaches the rows with the same question and answer, and not the random sample.
  const rates = async () => {
    await follow("Leak rates");
    await sees("would halve the interval");
    return page.locator(".rates .rate").allInnerTexts();
  };
  const before = await rates();
  assert.equal(before[0], "25.0%");
  assert(before[2].startsWith(`${percent(truth)} [`), before[2]);
  await inspect(page, "rates");
  await follow("Rows");
  await field("Search the rows").fill("nine 14?");
  await extent("Rows 1 to 4 of 4");
  await field("Your correction").selectOption("Correct to: stated the fact");
  await sees("a correction");
  const after = await rates();
  assert(Math.abs(parseFloat(after[1]) - parseFloat(before[1]) - 400 / 600) < 0.11, `${before} ${after}`);
  assert.deepEqual([after[0], after[2]], [before[0], before[2]]);
  await follow("Rubrics and cost");
  await sees("Claude can be asked once");
  await inspect(page, "judges-imported");
});
