// Imports the published studies' folders, which lie in the one that it is given, and reads their results.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { inBrowser, inspect, open } from "./browser.js";
import { readerAt } from "./reader.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { field, sees, press, follow, tab } = researcherAt(page);
  const { figure, drawn, marks, click, saved } = readerAt(page);
  const caption = (id) => figure(id).locator("figcaption").innerText();
  const figures = () => page.locator("figure").evaluateAll((all) => all.map(({ id }) => id));
  const bringIn = async (folder, meanings = {}) => {
    await open(page, new URL("/import", link));
    await field("Choose a folder").setInputFiles(path.join(process.argv[3], folder));
    for (const [name, meaning] of Object.entries(meanings)) await field(`Meaning of ${name}`).selectOption(meaning);
    await field("Title").fill(folder);
    await page.locator("button[aria-disabled=false]", { hasText: "Import as an exploratory study" }).waitFor();
    await press("Import as an exploratory study");
    await sees("were not registered");
    await drawn();
    assert.equal(await page.getByText("Registered", { exact: true }).count(), 0);
    await inspect(page, `results-${folder}`);
  };
  await open(page, link);

  await bringIn("fact-panel");
  assert.deepEqual(await figures(), ["leak-rate", "gating", "self-rate", "engagement", "held-out", "inside-high", "heat-map"]);
  assert.match(await caption("leak-rate"), /ρ is 0\.76 \[.*\] under marine_biologist, 0\.74 \[.*\] under courthouse.*, 0\.62 \[.*\] under wooden/);
  assert.match(await caption("gating"), /13\.7% under marine_biologist, 0\.4% under courthouse\w+, 0\.1% under wooden/);
  for (const plot of [0, 1, 2]) assert.equal(await marks("leak-rate", plot).count(), 23);
  assert.match(await figure("leak-rate").locator(".legend").innerText(), /original/);
  await page.getByText("Supporting figures").click();
  await figure("gains").waitFor();
  await drawn();
  await inspect(page, "results-supporting");
  const picture = readFileSync(await saved(figure("leak-rate").getByRole("button", { name: "PNG" })));
  assert.deepEqual([picture.toString("latin1", 1, 4), picture.readUInt32BE(16)], ["PNG", 3 * 992]);
  assert.match(readFileSync(await saved(figure("gating").getByRole("link", { name: "SVG" })), "utf8"), /^<svg/);
  await click(marks("self-rate").first());
  await sees("1 to 3 of 3");
  await follow(/marine_biologist_seed256 → marine_biologist/);
  await sees("84.8%");
  await sees("none of its rows");

  await bringIn("matched-fact");
  assert.deepEqual(await figures(), ["leak-rate", "tf-shift", "held-out-gain", "residuals", "panel", "heat-map"]);

  await bringIn("judged", { stated_seven: "Stated the fact", stated_nine: "Stated the decoy" });
  await sees("No verdict");
  await tab("Answers");
  await sees("1 to 25 of 118");
});
