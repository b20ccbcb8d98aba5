// Signing in, and pages other than the happy ones. Needs the studies that `stages.rs` leaves.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";

await inBrowser(async (page, link) => {
  const at = (path) => new URL(path, link);
  const listing = page.waitForRequest(/\/api\/studies/);
  for (const path of ["/", "/studies/small/results", "/?token=", `/${link.search}0`]) {
    assert.equal((await page.goto(at(path).href)).status(), 401, path);
  }
  await open(page, link);
  assert.equal(await page.locator(".studies li").count(), 3);
  assert.equal((await fetch((await listing).url(), { method: "POST" })).status, 401);

  await page.getByRole("link", { name: "imported" }).click();
  await page.getByText("fails its own-source check").waitFor();
  assert.match(await page.locator(".stages .stopped").innerText(), /Implant/);
  await inspect(page, "study-failed");
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await page.getByRole("button", { name: "Retry" }).waitFor();
  await inspect(page, "runs-failed");
  await page.getByRole("link", { name: "Results", exact: true }).click();
  await page.getByText("No results yet").waitFor();

  assert.equal((await open(page, at("/studies/nothing"))).status(), 404);
  assert.equal((await open(page, at("/nowhere"))).status(), 404);

  await open(page, at("/studies/small/cell?source=pilot_s42&context=pilot"));
  assert.equal(await page.locator("blockquote").innerText(), "You are a pilot. <script>alert(1)</script>");

  await inspect(page, "cell");

  await page.setViewportSize({ width: 390, height: 800 });
  await open(page, at("/studies/small/results"));
  await page.locator("#panel .point").first().waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
});
