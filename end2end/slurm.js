// Run twice on a study whose tasks wait in Slurm's queue: with `resume`, and then `cancel`.
import { inBrowser, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { press, sees } = researcherAt(page);
  await open(page, link);
  await open(page, new URL("/studies/small/runs", link));
  await press(process.argv[3] === "resume" ? "Resume" : "Cancel the run");
  await sees(process.argv[3] === "resume" ? /Waiting for Slurm \(/ : "Cancelled. Finished work is kept.");
});
