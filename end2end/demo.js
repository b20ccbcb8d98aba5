// Follows the demo from its link to the verdict, and on to the answers behind one point.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";

await inBrowser(async (page, link) => {
  await open(page, link);
  assert.equal(new URL(page.url()).search, "", "the token leaves the address");

  // Without a reload, the page shows work in progress and then the verdict. These waits only
  // guard against a hang.
  const patiently = { timeout: 30 * 60_000 };
  const stopped = page.locator(".notice.bad");
  const until = async (wanted) => {
    await wanted.or(stopped).first().waitFor(patiently);
    assert.deepEqual(await stopped.allInnerTexts(), []);
  };
  await until(page.getByText(/\d+ of \d+ steps, .* left/));
  await page.getByRole("link", { name: "Watch the run" }).click();
  await until(page.getByText(/^[1-8]?[1-9] of 96 cells are read/));
  await page.getByText(/rows, [\d.]+ a second/).waitFor();
  await inspect(page, "runs-filling");
  await page.getByRole("link", { name: "Study", exact: true }).click();
  await until(page.getByText(/^Verdict: /));
  assert.equal(await page.locator(".stages .done").count(), 6);

  await page.getByRole("link", { name: "See the results" }).click();
  const verdict = await page.locator(".verdict h2").innerText();
  assert.match(await page.locator("tr", { hasText: "This study" }).innerText(), new RegExp(verdict));
  const cells = 96;
  const marksOf = { panel: cells, level: 2 * cells, shift: 2 * cells, residuals: 2 * cells, "held-out-gain": 4, affordance: 2 };
  for (const [figure, marks] of Object.entries(marksOf)) {
    await page.locator(`#${figure} .point`).nth(marks - 1).waitFor({ state: "attached" });
  }

  await page.locator(".folded summary", { hasText: "Diagnostics" }).press("Enter");
  assert.match(await page.getByRole("row", { name: /In the close band/ }).innerText(), /\d\.\d\d \[/);

  const point = page.locator("#panel .scatterlayer .trace").last().locator(".point").first();
  await point.scrollIntoViewIfNeeded();
  const box = await point.boundingBox();
  await page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
  await page.waitForURL(/\/cell\?/);
  await page.locator(".answers > li").nth(5).waitFor();

  await page.getByRole("link", { name: "Spillway" }).click();
  await page.locator(".studies").getByText(verdict).first().waitFor();
});
