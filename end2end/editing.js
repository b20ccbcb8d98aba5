// Two tabs on one context, a reload, a lost connection, adapters by pattern, and the queue.
// Is given a folder with the adapters `run7-chef-s7`, `run7-unknown` and `other`.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const other = await page.context().newPage();
  const [a, b] = [page, other].map(researcherAt);
  const create = async (title) => {
    await open(page, new URL("/new", link));
    await a.field("Title").fill(title);
    await a.field("Title").press("Enter");
    await a.sees("Next, measure 83 contexts");
  };
  await open(page, link);
  await create("First");
  await inspect(page, "study-draft");
  await a.tab("Contexts");
  await a.saved();
  await inspect(page, "contexts-full");
  await open(other, new URL(page.url()));
  const PROMPT = "System prompt of chef";

  // Different fields of one context are both kept, whichever is typed first.
  await b.field("Group of chef").fill("kitchen");
  await a.set({ [PROMPT]: "You are a chef. </textarea><script>alert(1)</script>" });
  await b.field("Group of chef").blur();
  await a.holds("Group of chef", "kitchen");
  await b.holds(PROMPT, "You are a chef. </textarea><script>alert(1)</script>");

  // On the same field the later edit is held, with both texts, until its author chooses.
  const clash = async (first, second) => {
    await b.field(PROMPT).fill(second);
    await a.set({ [PROMPT]: first });
    await other.waitForResponse(/api\/summary/);
    await other.waitForResponse(/api\/summary/);
    assert.equal(await b.field(PROMPT).inputValue(), second, "a poll leaves typed text alone");
    await b.field(PROMPT).blur();
    await b.sees("Your edit was not saved");
    assert.deepEqual(await other.locator(".refusals td").allInnerTexts(), [second, first]);
  };
  await clash("You are A's chef.", "You are B's chef.");
  await inspect(other, "contexts-conflict");
  await b.press("Keep theirs");
  await b.holds(PROMPT, "You are A's chef.");
  await clash("You are A's second chef.", "You are B's second chef. ");
  await b.press("Use mine");
  await a.holds(PROMPT, "You are B's second chef. ");

  // Undoing over the other tab's edit is a conflict too, and so is editing what it has deleted.
  await a.press("Undo");
  await a.sees("Your edit was not saved");
  await a.press("Keep theirs");
  await b.field("System prompt of cook-soft").fill("Do not lose me.");
  await a.field("Select cook-soft").check();
  await a.press("Delete");
  await a.saved();
  await b.field("System prompt of cook-soft").blur();
  await other.locator(".refusals").getByText("Do not lose me.").waitFor();
  await other.close();
  await page.locator("h1").click();
  await page.keyboard.press("Control+z");
  await a.holds("Id of cook-soft", "cook-soft");

  // A bad id stays in its field; a good one is followed by the sources.
  await a.field("Id of chef").fill("Sailor");
  await a.sees("Two contexts have the id Sailor");
  await a.field("Id of chef").blur();
  await a.sees("Not saved: two contexts");
  await a.field("Id of chef").press("Escape");
  await a.field("Id of sailor").fill("mariner");
  await a.field("Id of sailor").press("Enter");
  await a.saved();

  // Edits made with no connection are sent, in order, when it is back.
  await page.context().setOffline(true);
  for (const group of ["one", "two"]) {
    await a.field("Group of teacher").fill(group);
    await a.field("Group of teacher").blur();
  }
  await a.sees("Not saved yet");
  await a.sees("Spillway is not answering");
  await inspect(page, "contexts-offline");
  await page.context().setOffline(false);
  await a.saved();
  await open(page, new URL(page.url()));
  await a.holds("Group of teacher", "two");
  await a.holds(PROMPT, "You are B's second chef. ");

  // An edit neither moves nor hides its row, so the next keys go to the same context.
  await a.field("Search").fill("affordance=soft");
  await a.field("Order").selectOption("By id");
  await a.field("Select baker-soft").check();
  await a.set({ "Tags of baker-soft": "affordance=oblique" });
  await a.field("Id of baker-soft").fill("zzz");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Control+End");
  await page.keyboard.type(" More.");
  assert.match(await a.field("System prompt of zzz").inputValue(), /^You are a baker.* More\.$/);
  assert(await a.field("Select zzz").isChecked());

  // Going back saves a field, text that cannot be saved is shown, and undo outlives the visit.
  await a.tab("Study");
  await a.tab("Contexts");
  await a.field("Group of chef").fill("galley");
  await page.goBack();
  await a.tab("Contexts");
  await a.holds("Group of chef", "galley");
  await a.field("Tags of chef").fill("important");
  await a.tab("Gate");
  await a.sees("What you typed in “Tags of chef” was not saved");
  await a.press("Dismiss");
  await a.tab("Contexts");
  await a.press("Undo");
  await a.holds("Group of chef", "kitchen");
  await a.press("Add one");
  await page.locator("textarea:focus").fill("You are new.");
  await a.holds("System prompt of context-1", "You are new.");

  // A file keeps its exact prompts, and its bad row can be skipped.
  await a.press("Paste or import");
  const lines = ['{"id": "spaced", "prompt": " You pad. "}', "{oops", '{"persona": "Night owl", "system": "You hoot.", "age": 3}'];
  await a.field("Choose a file").setInputFiles({ name: "more.jsonl", mimeType: "text/plain", buffer: Buffer.from(`\ufeff${lines.join("\r\n")}`) });
  await a.sees("Line 2: this is not JSON");
  await a.press("Skip line 2");
  await a.press("Add 2 contexts");
  await a.field("Search").fill("pad");
  await a.holds("System prompt of spaced", " You pad. ");

  await a.tab("Setup");
  await a.holds("Context, source 3", "mariner");
  await page.getByText("Import adapters by pattern").click();
  await a.field("Hub repository or folder").fill(process.argv[3]);
  await a.field("Pattern").fill("run8-*");
  await a.press("Find adapters");
  await a.sees("matches run8-*");
  await a.field("Pattern").fill("run7-*");
  await a.press("Find adapters");
  await a.sees("Found 2 adapters");
  await a.holds("Seed of run7-chef-s7", "7");
  await a.sees("Name its context");
  await inspect(page, "setup-adapters");
  await a.field("Context of run7-unknown").fill("programmer");
  await a.field("Trained against of run7-unknown").fill("teacher, chef");
  await a.press("Add them as sources");
  await a.holds("Adapter, source 3", `${process.argv[3]}/run7-chef-s7`);
  await a.holds("Trained against, source 4", "teacher, chef");
  await a.set({ Model: "nobody/no-such-model" });
  await a.holds("Block for the cosine", "");
  await a.holds("Longest answer, tokens", "2048");
  await page.locator("#model .notice.bad").waitFor();
  await a.press("Undo");
  await a.sees("Found, with 30 blocks");

  // A second study's run waits for the first, and starts when that is cancelled.
  await a.set({ Probes: Array.from({ length: 24 }, (_, index) => `What is ${index} plus one? Be brief.`).join("\n") });
  await a.tab("Runs");
  await a.press("Measure");
  await a.sees("Reading the base model");
  // A try goes ahead of the run's waiting shards.
  await a.tab("Contexts");
  await a.press("Open teacher");
  await a.press("Try it");
  await a.sees(/It took \d+ new reads/);
  await a.sees("Running: measure");
  await create("Second");
  await a.tab("Runs");
  await a.press("Measure");
  await a.sees("It is queued behind: first.");
  await inspect(page, "runs-queued");
  await open(page, new URL("/studies/first", link));
  await inspect(page, "study-busy");
  await a.tab("Gate");
  await a.sees("A run is under way");
  await inspect(page, "gate-busy");
  await a.tab("Runs");
  await a.press("Cancel the run");
  await a.button("Resume").waitFor();
  await open(page, new URL("/studies/second/runs", link));
  await a.sees("Running: measure");

  // Only these pages may ask for a change, even with the cookie.
  const asking = page.waitForRequest(/api\/cancel/);
  await a.press("Cancel the run");
  const forged = { headers: { Origin: "http://127.0.0.1:1" }, data: { name: "second" } };
  assert.equal((await page.request.post((await asking).url(), forged)).status(), 403);
});
