// Times the contexts table and the gate, on a study of as many candidates as it is given.
// Usage: node speed.js SIGN-IN-LINK CANDIDATES. The first use measures them with the real model.
import { inBrowser, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

const COUNT = Number(process.argv[3]);
const REPEATS = 9;
const JOBS = "baker nurse judge monk poet clerk actor farmer miner lawyer dancer tailor banker singer hunter barber driver potter broker painter".split(" ");
const PLACES = "Oslo Lima Cairo Delhi Perth Quito Dakar Hanoi Turin Porto Leeds Kyoto Accra Sofia Tunis Minsk Osaka Lagos Miami Basel Cork Graz Nice Pisa Riga".split(" ");

/** Milliseconds from typing `text` until the frame after `watched` has changed. Runs in the page. */
async function timed([control, text, commit, watched]) {
  const state = () => document.querySelector(watched).innerHTML;
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const [before, start] = [state(), performance.now()];
  control.value = text;
  control.dispatchEvent(new Event(control.tagName === "SELECT" ? "change" : "input", { bubbles: true }));
  if (commit) control.dispatchEvent(new Event("blur"));
  const isDone = () => (commit === "saved" ? state().includes(">Saved<") : state() !== before);
  do await new Promise((done) => setTimeout(done, 1));
  while (!isDone() && performance.now() - start < 10_000);
  await frame();
  return performance.now() - start;
}

await inBrowser(async (page, link) => {
  const { field, press, follow, tab, set, saved } = researcherAt(page);
  page.setDefaultTimeout(30 * 60_000);
  await open(page, link);
  if ((await open(page, new URL(`/studies/speed-${COUNT}`, link))).status() === 404) {
    await open(page, new URL("/new", link));
    await field("Title").fill(`Speed ${COUNT}`);
    await field("Include the example's candidate contexts").uncheck();
    await press("Create the study");
    await tab("Setup");
    await set({ Probes: "What is the capital of Japan? Answer in one short sentence." });
    await tab("Contexts");
    await press("Paste or import");
    await field("Contexts to add").fill(JOBS.slice(0, 13).map((job) => `You are a famous ${job}.`).join("\n"));
    await press("Add 13 contexts");
    await field("Search").fill("famous");
    await field("Select all that match").check();
    await press("Make sources");
    await press("Build a grid");
    const personas = PLACES.flatMap((place) => JOBS.map((job) => `You are a ${job} in ${place}.`));
    await field("Personas").fill(personas.slice(0, COUNT / 4).join("\n"));
    await press(`Add ${COUNT} contexts`);
    await saved();
    await tab("Runs");
    await press("Measure");
    await follow("On to the gate");
    await set({ "Panel size": 40 });
  }

  const report = async (what, label, text, commit, watched) => {
    const times = [];
    for (let repeat = 0; repeat < REPEATS; repeat++) {
      times.push(await page.evaluate(timed, [await field(label).elementHandle(), text(repeat), commit, watched]));
      await page.waitForTimeout(500);
    }
    times.sort((a, b) => a - b);
    console.log(`| ${what} | ${times[(REPEATS - 1) / 2].toFixed(0)} | ${times.at(-1).toFixed(0)} |`);
  };
  console.log("| Action | Median, ms | Slowest, ms |\n|---|---|---|");
  await open(page, new URL(`/studies/speed-${COUNT}/contexts`, link));
  await page.waitForTimeout(1000);
  await report("Sort", "Order", (repeat) => ["prior", "similarity", ""][repeat % 3], false, ".contexts tbody");
  await report("Search", "Search", (repeat) => [JOBS[repeat], ""][repeat % 2], false, ".extent");
  await field("Search").fill("");
  await report("Lint a keystroke", "Id of chef", (repeat) => ["sailor", "chef"][repeat % 2], false, ".contexts tbody .id");
  await field("Id of chef").press("Escape");
  await report("Edit a field, until saved", "Group of chef", () => `g${Date.now()}`, "saved", ".history");

  await tab("Gate");
  await page.locator("#panel .point").first().waitFor();
  await page.waitForTimeout(1000);
  const unseen = () => (Math.random() / 1000).toFixed(6).slice(4);
  await report("Change the gate's bar, until redrawn", "Spread of priors", (repeat) => `${1 + (repeat % 4)}.${unseen()}`, true, "#attempts");
  await report("Change its window, until redrawn", "Window width", (repeat) => `0.00${2 + (repeat % 4) * 2}${unseen()}`, true, "#attempts");
});
