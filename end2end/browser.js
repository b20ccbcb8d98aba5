import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const folders = process.env.PATH.split(path.delimiter);
  const onPath = folders.flatMap((folder) => names.map((name) => path.join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert(found, "The browser tests need Chromium on PATH, or its path in CHROMIUM.");
  return found;
}

/**
 * Gives `story` a page and the sign-in link. Fails on a script error or a request to another host,
 * in that page or any other of its context.
 */
export async function inBrowser(story) {
  const link = new URL(process.argv[2]);
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-quic"] });
  try {
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 } });
    context.setDefaultTimeout(Number(process.env.PATIENCE_SECONDS ?? 120) * 1000);
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("dialog", (dialog) => {
      if (dialog.type() !== "beforeunload") faults.push(`A dialog opened: ${dialog.message()}`);
      return dialog.accept();
    });
    context.on("console", (message) => {
      // Stories check the statuses that they expect, and cut the connection themselves.
      const expected = /status of 40[014]|ERR_INTERNET_DISCONNECTED/.test(message.text());
      if (message.type() === "error" && !expected) faults.push(message.text());
    });
    context.on("request", (request) => {
      if (new URL(request.url()).origin !== link.origin) faults.push(`Asked for ${request.url()}`);
    });
    const page = await context.newPage();
    await story(page, link).catch(async (error) => {
      console.error(faults, JSON.stringify(await page.locator("main").innerText()));
      throw error;
    });
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

export async function open(page, url) {
  const response = await page.goto(url.href);
  await page.waitForSelector("body[data-hydrated]");
  return response;
}

/**
 * Checks the page as it stands, wide and narrow: nothing spills sideways, and axe finds nothing
 * serious. With SCREENSHOTS set to a folder, it also saves both widths there, in light and dark.
 */
export async function inspect(page, name) {
  const folder = process.env.SCREENSHOTS;
  const views = [[390, "dark"], ...(folder ? [[390, "light"], [1440, "dark"]] : []), [1440, "light"]];
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const [width, colorScheme] of views) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    const fits = () => document.documentElement.scrollWidth <= innerWidth;
    await page.waitForFunction(fits, null, { timeout: 10_000 }).catch(() => assert.fail(`${name} is wider than ${width}`));
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    assert.deepEqual(serious.map(({ id, nodes }) => `${name} ${width} ${colorScheme}, ${id}: ${nodes[0].html}`), []);
    if (folder) await page.screenshot({ path: path.join(folder, `${name}-${width}-${colorScheme}.png`), fullPage: true });
  }
}
