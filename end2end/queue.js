// Run twice: while the first study's batch is `held`, and once it is `released`.
import { inBrowser, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { press, sees } = researcherAt(page);
  await open(page, link);
  await open(page, new URL("/studies/first/runs", link));
  if (process.argv[3] === "held") {
    await sees(/about \$0\.0\d+ and at most .* for 50 answers by claude-haiku-4-5/);
    await press("Measure");
    await sees("Judging in batches will cost");
    await open(page, new URL("/studies/second/runs", link));
    await press("Measure");
  }
  await sees("Every context is measured");
});
