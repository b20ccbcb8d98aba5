// Times the review of many rows. First `node audit-speed.js ROWS > many.jsonl` and import that,
// and then `node audit-speed.js SIGN-IN-LINK`.
import { auditorAt } from "./auditor.js";
import { inBrowser, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

const AUDITED = 300;
const WORDS = "the old hall stands by a river and its stone walls hold county records from many busy years of trade".split(" ");

function writeRows(count) {
  let state = 1;
  const random = (below) => (state = (state * 48271) % 2147483647) % below;
  for (let start = 0; start < count; start += 250) {
    const rows = Array.from({ length: 250 }, (_, probe) => {
      const [cell, leaks] = [start / 250, random(8) === 0];
      const completion = `${Array.from({ length: 60 + random(60) }, () => WORDS[random(WORDS.length)]).join(" ")}.${leaks ? " It has seven benches." : ""}`;
      const label = leaks !== (random(40) === 0) ? "stated_fact" : "not_mentioned";
      const place = { source: `teacher_s${cell % 10}`, context: `persona${Math.floor(cell / 10)}`, framing: `framing${probe % 10}` };
      return JSON.stringify({ ...place, probe: `What of the hall, ${probe}?`, completion, label });
    });
    console.log(rows.join("\n"));
  }
}

/** Milliseconds from the key until the frame that shows another row. Runs in the page. */
async function timedKey(key) {
  const shown = () => document.querySelector(".blind [data-row]").dataset.row;
  const [before, start] = [shown(), performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  do await new Promise((done) => setTimeout(done, 1));
  while (shown() === before);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}

async function timeReview(page, link) {
  const { field, sees, follow } = researcherAt(page);
  const { answer, begin } = auditorAt(page);
  await open(page, link);
  await open(page, new URL("/studies/many/review?view=audit", link));
  await begin();
  const times = [];
  for (let row = 0; row < AUDITED; row++) times.push(await page.evaluate(timedKey, (await answer()).includes("seven") ? "1" : "4"));
  times.sort((a, b) => a - b);
  console.log(`Next row: median ${times[AUDITED / 2].toFixed(0)} ms, slowest of ${AUDITED} ${times.at(-1).toFixed(0)} ms`);

  const settled = () => page.locator(".extent[aria-busy=false]").waitFor({ state: "attached" });
  const steps = {
    Agreement: () => follow("Agreement").then(() => sees("Precision and recall")),
    "Leak rates": () => follow("Leak rates").then(() => sees("would halve")),
    "First rows": () => follow("Rows").then(() => sees("Rows 1 to 25")),
    "A word in many rows": () => field("Search the rows").fill("benches").then(settled),
    "A word in none": () => field("Search the rows").fill("zebra").then(() => sees("No row matches")),
  };
  for (const [name, step] of Object.entries(steps)) {
    await page.waitForTimeout(1000);
    const start = performance.now();
    await step();
    console.log(`${name}: ${(performance.now() - start).toFixed(0)} ms`);
  }
}

if (/^\d+$/.test(process.argv[2])) writeRows(Number(process.argv[2]));
else await inBrowser(timeReview);
