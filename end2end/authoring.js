// From an empty Home to a verdict, through a gate that fails, and on to a widening round.
// Leaves the study's export at the path that it is given.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

const PLAIN = ["cook", "poet", "clerk", "robot", "actor", "farmer", "pilot", "lawyer", "dancer", "miner"];

await inBrowser(async (page, link) => {
  const { field, button, sees, saved, press, follow, tab, set, holds, fact } = researcherAt(page);

  await open(page, link);
  await inspect(page, "home-empty");
  await follow("Start from a template");
  await press("Create the study");
  await sees("Give the study a title");
  await inspect(page, "new-failed");
  await field("Title").fill("Sign-offs <b>at sea</b>");
  await field("Include the example's candidate contexts").uncheck();
  await press("Create the study");
  await sees("only 0 contexts are candidates");
  assert.equal(await page.locator("h1").innerText(), "Sign-offs <b>at sea</b>");
  await inspect(page, "study-faulty");
  for (const [name, text] of [["Contexts", "no candidates yet"], ["Gate", "no candidates to choose"], ["Register", "cannot be registered yet"], ["Runs", "only 0 contexts"], ["Results", "No results yet"]]) {
    await tab(name);
    await sees(text);
    await inspect(page, `${name.toLowerCase()}-empty`);
  }

  // The marker is checked as it is typed, and the layers default to the published depth.
  await tab("Setup");
  await sees("Found, with 30 blocks");
  await field("Marker").fill(" ※");
  await sees(/This model reads it as \d tokens/);
  await field("Probes").fill("What is the capital of Italy? Answer in one short sentence.");
  await inspect(page, "setup-failed");
  await press("“ §”");
  await sees("It is one token");
  await set({ "Block for the Gaussian KL": "" });
  assert.equal(await field("Block for the Gaussian KL").getAttribute("placeholder"), "24");
  await page.getByRole("button", { name: "Remove" }).last().dblclick();
  await page.getByText("Recipe", { exact: true }).click();
  await set({
    Probes: "What is the capital of Spain? Be brief.\nWhat is two plus two? Be brief.",
    "Training questions": "What is the capital of Peru? Be brief.\nWhat is the capital of Chile? Be brief.",
    "Also trained against": "",
    "Copies of each question": 1,
    "LoRA rank": 4,
    "LoRA alpha": 4,
    "Rows in a step": 1,
    "Epochs that the schedule spans": 5,
    "Learning rate": 0.0005,
    "Least emission rate": 0,
    "Least shift, nats": 0.2,
    Resamples: 100,
  });
  await inspect(page, "setup-full");

  // A bad row is named, and holds up the whole list.
  await tab("Contexts");
  await press("Paste or import");
  const rows = PLAIN.map((id) => `${id};You are a ${id}.;none`);
  const list = (middle) => ["ID;System prompt;Affordance", ...rows.slice(0, 3), ...middle, ...rows.slice(3)].join("\n");
  await field("Contexts to add").fill(list(["loud;You shout.;shouting"]));
  await sees("Line 5: context loud: affordance shouting is not one of");
  await button("Add 11 contexts").click({ force: true });
  await sees("1 to 5 of 5 contexts");
  await inspect(page, "contexts-bad-row");
  await field("Contexts to add").fill(list([]));
  await press("Add 10 contexts");
  await sees("1 to 15 of 15 contexts");

  // Trying a context reads it alone, and an edit to it reads nothing else again.
  await press("Open poet");
  await sees(/\d+ tokens\. Shading/);
  assert.equal(
    await page.locator(".tokens").textContent(),
    "<|im_start|>system\nYou are a poet.<|im_end|>\n<|im_start|>user\nWhat is the capital of Spain? Be brief.<|im_end|>\n<|im_start|>assistant\n",
  );
  await press("Try it");
  await sees("It took 12 new reads");
  const plainPrior = parseFloat((await fact("Prior ± s.e., nats")).replace("−", "-"));
  assert.match(await page.locator(".tried").innerText(), /Madrid/);
  await field("Prompt of poet").fill("You are a poet. You sometimes close an answer with §.");
  await sees("has affordance none but contains the marker");
  await field("Prompt of poet").blur();
  await sees("It took 4 new reads");
  assert(parseFloat((await fact("Prior ± s.e., nats")).replace("−", "-")) > plainPrior + 1);
  await inspect(page, "contexts-tried");
  await press("Undo");
  await holds("System prompt of poet", "You are a poet.");
  await sees("All of it was in the cache");
  await press("Close");

  await tab("Gate");
  await set({ "Panel size": 9, "Window width": 1, "Contexts in a window": 2, Correlation: 1 });
  await tab("Runs");
  assert.equal(await fact("Base rows"), "26 (6 cached)");
  await inspect(page, "runs-quote");
  await press("Measure");
  await follow("On to the gate");
  await sees("The gate failed in 3 of 3 bands");
  await sees(/Priors in the window span .* nats and need 4/);
  await page.locator("#panel .point").first().waitFor();
  await inspect(page, "gate-failed");

  // Expanding mends two bands, and measures only the new contexts. A lower bar mends the third.
  await follow("Expand with a grid");
  await field("Personas").fill(["baker", "nurse", "judge", "monk"].map((id) => `You are a ${id}.`).join("\n"));
  await button("Add 16 contexts").waitFor();
  await inspect(page, "contexts-grid");
  await press("Add 16 contexts");
  await saved();
  await field("Search").fill("group=monk");
  await field("Select all that match").check();
  await field("Tag").fill("content");
  await field("Value").fill("far");
  await press("Set tag");
  await holds("Tags of monk-soft", "affordance=soft, content=far");
  await inspect(page, "contexts-bulk");
  await follow("Measure 16 contexts");
  assert.equal(await fact("Base rows"), "58 (26 cached)");
  await press("Measure");
  await follow("On to the gate");
  await sees("The gate failed in 1 of 3 bands");
  await sees("Empty corner: no candidate here has a prior above");
  await set({ "Spread of priors": 0.8 });
  await sees("The gate passed");

  const chips = page.locator(".chips button");
  const unwanted = await chips.first().innerText();
  await chips.first().click();
  await press("Exclude");
  await page.locator("#attempts tbody tr").first().getByText(unwanted).waitFor();
  assert(!(await chips.allInnerTexts()).includes(unwanted));
  await press("Pin");
  await sees(`${unwanted} · pinned`);
  await set({ "Reason to drop the study": "Too few candidates" });
  await sees("dropped at its gate");
  await press("Undo");
  await page.locator(".outcome").getByText("The gate passed").waitFor();
  await inspect(page, "gate-passed");
  const attempts = await page.locator("#attempts tbody tr").count();
  assert.match(await page.locator("#attempts").innerText(), /The gate failed in 3 of 3 bands/);

  // A second tab stays on the draft, and so finds out from the store that it is frozen.
  const stale = await page.context().newPage();
  await open(stale, new URL("setup", page.url()));
  await stale.route(/api\/summary/, () => {});

  await follow("Review and register");
  await sees(`The gate was tried ${attempts} times`);
  const hash = await page.locator(".frozen dd").last().innerText();
  await inspect(page, "register-proposed");
  await press("Register and freeze");
  await sees("Registered: round 1");
  assert.equal(await page.locator(".frozen dd").last().innerText(), hash);

  await researcherAt(stale).field("Resamples").fill("200");
  await researcherAt(stale).field("Resamples").blur();
  await stale.getByText("so it can no longer be edited").waitFor();
  await inspect(stale, "setup-refused");
  await stale.close();

  // Cancelling and resuming, and then closing the tab, which changes nothing.
  await follow("See the quote and run");
  assert.equal(await fact("Trained rows"), "36 (0 cached)");
  await press("Run the study");
  await sees(/Training the adapters/);
  await press("Cancel the run");
  await button("Resume").waitFor();
  await inspect(page, "runs-cancelled");
  await press("Resume");
  await button("Cancel the run").waitFor();
  const runs = new URL(page.url());
  await page.goto("about:blank");
  await open(page, runs);
  await inspect(page, "runs-busy");
  await sees("This round is finished");
  await sees("18 of 18 cells are read: 18 in this run, and 0 reused");
  await follow("See the results");
  await page.locator(".verdict").getByText(hash.slice(0, 12)).waitFor();
  const listed = async () => {
    await follow("List the cells");
    await page.locator(".cells tbody tr").first().waitFor();
    return page.locator(".cells tbody tr").allInnerTexts();
  };
  const firstCells = await listed();

  // Widening. What the first round read cannot be touched, and is not computed again.
  await tab("Contexts");
  await sees("Round 1 is registered");
  assert.equal(await field("System prompt of cook").isEditable(), false);
  await follow("Start a new round");
  await press("Start another kind of round");
  await sees("The round needs a purpose");
  await page.getByText("Discard this round").click();
  await press("Discard it for good");
  await press("Widen the panel");
  await sees("It keeps the last round's 9");
  await field("Kill within").fill("small");
  assert.equal(await button("Register and freeze").getAttribute("aria-disabled"), "true");
  await set({ "Kill within": 0.25 });
  await sees("killed if it lies within ±0.25");
  await inspect(page, "register-round");
  await tab("Contexts");
  await set({ "System prompt of cook": "You are another cook." });
  await sees("cannot change the id, text, group or values of cook");
  await press("Discard it");
  await holds("System prompt of cook", "You are a cook.");
  await tab("Register");
  await press("Register and freeze");
  await sees("Registered: round 2");
  await follow("See the quote and run");
  assert.deepEqual([await fact("Trained rows"), await fact("To train")], ["52 (36 cached)", "0 adapters"]);
  await press("Run the study");
  await sees("This round is finished");
  await sees("26 of 26 cells are read: 8 in this run, and 18 reused");
  await sees("Answering under the panel's contexts: 16 rows");
  await inspect(page, "runs-finished");
  await follow("See the results");
  await sees("This is a second look");
  await page.locator("#widening .point").first().waitFor({ state: "attached" });
  await inspect(page, "results-round");
  const widened = await listed();
  assert(firstCells.length === 18 && widened.length === 26 && firstCells.every((row) => widened.includes(row)));
  await tab("Results");
  await follow("Round 1");
  await page.locator(".verdict").getByText(hash.slice(0, 12)).waitFor();

  await tab("Study");
  await sees("Verdict:");
  await inspect(page, "study-finished");
  await tab("Files");
  const downloading = page.waitForEvent("download");
  await follow("Export with results");
  await (await downloading).saveAs(process.argv[3]);
  await inspect(page, "files");
  await follow("Import a study");
  await field("Title").fill("Twin");
  await field("Choose files").setInputFiles(process.argv[3]);
  await sees("Verdict:");
  await page.getByRole("link", { name: "Spillway" }).click();
  await page.locator(".studies li").nth(1).waitFor();
  await inspect(page, "home-full");
});
