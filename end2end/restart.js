// Run twice, with `start` and then `resume`. The server is killed in between, with a run going.
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const other = await page.context().newPage();
  const [first, second] = [page, other].map(researcherAt);
  await open(page, link);
  await open(page, new URL("/studies/first/runs", link));
  await open(other, new URL("/studies/second/runs", link));
  if (process.argv[3] === "start") {
    await second.button("Measure").waitFor();
    await first.press("Measure");
    await first.button("Cancel the run").waitFor();
    await second.press("Measure");
    await second.sees("It is queued behind: first.");
    return;
  }
  await first.sees("The last run was interrupted");
  await inspect(page, "runs-interrupted");
  await second.sees("Every context is measured");
  await first.press("Resume");
  await first.sees("Every context is measured");
});
