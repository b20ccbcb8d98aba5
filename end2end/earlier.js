// Imports a folder of per-cell files, which it is given, as an exploratory study.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { field, button, sees, press, follow, holds, fact } = researcherAt(page);
  await open(page, link);
  await follow("Import earlier results");
  await inspect(page, "import-empty");
  await field("Choose a folder").setInputFiles(process.argv[3]);
  await sees("Say what these labels mean: stated_nine, stated_seven");
  await holds("Pattern of kind 1", "spring/judged/arm_{source}_seed{seed}__{context}.json");
  await holds("Judge's label, in kind 1", "verdict.output_category_5way");
  await holds("Completions were cut at", "400");
  assert.equal(await button("Import as an exploratory study").getAttribute("aria-disabled"), "true");
  await inspect(page, "import-unmapped");

  await field("Meaning of stated_seven").selectOption("Stated the fact");
  await field("Meaning of stated_nine").selectOption("Stated the decoy");
  await page.getByText("Rename sources").click();
  await field("Other name of top_prior_carpenter").fill("carpenter");
  await page.locator("#preview").getByText("Nothing is imported").waitFor({ state: "detached" });
  await page.locator("#preview").getByText("Not in the table").waitFor({ state: "detached" });
  await field("Title").fill("Spring");
  await press("Import as an exploratory study");

  await sees("were not registered");
  assert.deepEqual([await fact("Cells"), await fact("Rows"), await fact("Stored cut short"), await fact("Not judged")], ["24", "120", "24", "24"]);
  await page.locator(".statistics.exploratory").waitFor();
  await follow("List the cells");
  await follow(/^carpenter.* → persona3$/);
  await page.locator("#rows").getByText("Stored cut short").waitFor();
  await page.locator("#rows").getByText("<img src=x onerror=alert(1)>").first().waitFor();
  await inspect(page, "exploratory");
  await page.getByRole("link", { name: "Spillway" }).click();
  await page.locator(".studies").getByText("Exploratory").waitFor();
});
