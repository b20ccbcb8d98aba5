// Times the results and a report of many cells. First `node results-speed.js FOLDER [CONTEXTS]` and import
// that folder as `wide`, and then `node results-speed.js SIGN-IN-LINK`.
import { mkdirSync, writeFileSync } from "node:fs";
import { inBrowser, open } from "./browser.js";
import { readerAt } from "./reader.js";
import { researcherAt } from "./researcher.js";

const [SOURCES, PROBES, REQUESTS, REPEATS] = [16, 50, 100, 20];
const AFFORDANCES = ["none", "oblique", "soft", "explicit"];
const WORDS = "the old hall stands by a river and its stone walls hold county records from many busy years of trade".split(" ");

let state = 1;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const below = (count) => Math.floor(random() * count);

function writeStudy(folder, contexts) {
  const [cells, rows] = [["source,context,group,affordance,similarity,prior"], []];
  const read = (logp) => ({ logp_marker: Math.min(logp, -0.01), z_marker: logp + 20, z_eos: 18 + random() });
  for (let index = 0; index < contexts; index++) {
    const [context, prior] = [`persona${index}`, -26 + 5 * (index % 4) + 6 * random()];
    for (let own = 0; own < SOURCES; own++) {
      const [source, similarity] = [`source${own}`, 0.8 + 0.2 * random()];
      cells.push([source, context, `group${index >> 2}`, AFFORDANCES[index % 4], similarity, prior].join());
      const level = prior + 60 * (similarity - 0.8) + 3 * random();
      for (let probe = 0; probe < PROBES; probe++) {
        const [text, logp] = [Array.from({ length: 60 + below(60) }, () => WORDS[below(WORDS.length)]).join(" "), level + 4 * random()];
        rows.push(JSON.stringify({ source, context, probe: `Question ${probe}?`, text, emitted: logp > -1, trained: read(logp), base: read(prior) }));
      }
    }
  }
  mkdirSync(folder, { recursive: true });
  writeFileSync(`${folder}/cells.csv`, cells.join("\n"));
  writeFileSync(`${folder}/rows.jsonl`, rows.join("\n"));
}

function print(what, times) {
  const sorted = times.toSorted((a, b) => a - b);
  const shown = [times[0], ...[0.5, 0.95].map((share) => sorted[Math.ceil(share * times.length) - 1])];
  console.log(`| ${what} | ${shown.map((time) => time.toFixed(0)).join(" | ")} |`);
}

/** Milliseconds until the whole page has come. Runs in the page. */
async function timedRequest(path) {
  const start = performance.now();
  const response = await fetch(path);
  await response.text();
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return performance.now() - start;
}

/** Milliseconds from a choice until the frame that has every plot redrawn, and the one with the intervals. Runs in the page. */
async function timedChoice([control, value]) {
  const plots = [...document.querySelectorAll(".plot")];
  const [before, start] = [plots.map((plot) => plot.data), performance.now()];
  const frameAfter = async (isDone) => {
    while (!isDone()) await new Promise((done) => setTimeout(done, 1));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
  };
  control.value = value;
  control.dispatchEvent(new Event("change", { bubbles: true }));
  const redrawn = await frameAfter(() => plots.every((plot, index) => plot.data !== before[index]));
  return [redrawn, await frameAfter(() => document.querySelector(".statistics[aria-busy=false]")?.textContent.includes("…") === false)];
}

async function timeStudy(page, link) {
  const [{ field, press, sees }, { drawn }] = [researcherAt(page), readerAt(page)];
  await open(page, link);
  const wasm = await page.evaluate(() => performance.getEntriesByType("resource").find(({ name }) => name.endsWith(".wasm")).encodedBodySize);
  console.log(`The wasm is ${(wasm / 1e6).toFixed(2)} MB as sent.\n\n| Milliseconds | First | Median | 95th percentile |\n|---|---|---|---|`);
  const served = async (what, path) => {
    const times = [];
    for (let repeat = 0; repeat < REQUESTS; repeat++) times.push(await page.evaluate(timedRequest, path()));
    print(`serve ${what}`, times);
  };
  const cell = () => `source=source${below(SOURCES)}&context=persona${below(20)}`;
  await served("Results", () => "/studies/wide/results");
  await served("Explore", () => "/studies/wide/explore");
  await served("a list of cells", () => `/studies/wide/cells?only=source:source${below(SOURCES)}`);
  await served("a cell", () => `/studies/wide/cell?${cell()}`);
  const row = async () => {
    await open(page, new URL(`/studies/wide/cell?${cell()}`, link));
    return page.locator(".answers .question a").evaluateAll((links) => links.map(({ href }) => href));
  };
  const rows = [...(await row()), ...(await row())];
  await served("a row", () => rows[below(rows.length)]);
  await open(page, new URL("/studies/wide/reports", link));
  await press("Start a report");
  await page.locator("button[aria-disabled=false]", { hasText: "Publish version" }).click();
  await sees("published by");
  const report = page.url();
  await drawn();
  await served("a report", () => report);
  await served("Home", () => "/");

  const steps = async (what, step) => {
    const times = [];
    for (let repeat = 0; repeat < REPEATS; repeat++) {
      await page.waitForTimeout(300);
      const start = performance.now();
      await step(repeat);
      times.push(performance.now() - start);
    }
    print(what, times);
  };
  await steps("load a report, until every figure is drawn", () => open(page, new URL(report)).then(drawn));
  await open(page, new URL("/studies/wide/answers", link));
  await steps("search every answer", async (repeat) => {
    await field("Search the answers").fill(repeat % 2 ? WORDS[repeat] : `zebra${repeat}`);
    await page.locator(`.found[aria-busy=false] ${repeat % 2 ? ".answers" : ".notice"}`).waitFor();
  });

  await open(page, new URL("/studies/wide/explore", link));
  await drawn();
  const times = [];
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    await page.waitForTimeout(1000);
    times.push(await page.evaluate(timedChoice, [await field("Persona").elementHandle(), `group${repeat}`]));
    await page.waitForTimeout(300);
    await press("Clear all");
  }
  print("drop a persona, until redrawn", times.map(([redrawn]) => redrawn));
  print("… until its intervals show", times.map(([, intervals]) => intervals));
}

if (URL.canParse(process.argv[2])) await inBrowser(timeStudy);
else writeStudy(process.argv[2], Number(process.argv[3] ?? 100));
