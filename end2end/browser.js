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
 * Gives `story` a page, the sign-in link, and a way to get a page in another person's browser. Fails on
 * a script error or a request to another host, in any of them.
 */
export async function inBrowser(story) {
  const link = new URL(process.argv[2]);
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-quic"] });
  const [faults, pages] = [[], []];
  const another = async (options) => {
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
    context.setDefaultTimeout(Number(process.env.PATIENCE_SECONDS ?? 120) * 1000);
    context.on("weberror", (error) => faults.push(error.error().message));
    context.on("dialog", (dialog) => {
      if (dialog.type() !== "beforeunload") faults.push(`A dialog opened: ${dialog.message()}`);
      return dialog.accept();
    });
    context.on("console", (message) => {
      // Stories check the statuses that they expect, and cut the connection themselves.
      const expected = /status of 40[0134]|ERR_INTERNET_DISCONNECTED/.test(message.text());
      if (message.type() === "error" && !expected) faults.push(message.text());
    });
    context.on("request", (request) => {
      const isOwn = new URL(request.url()).origin === link.origin || (request.isNavigationRequest() && request.url().startsWith("file:"));
      if (!isOwn) faults.push(`Asked for ${request.url()}`);
    });
    pages.push(await context.newPage());
    return pages.at(-1);
  };
  try {
    await story(await another(), link, another).catch(async (error) => {
      for (const page of pages) console.error(faults, page.url(), JSON.stringify(await page.locator("body").innerText()));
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
    const spilt = () => [...document.querySelectorAll("main :not(.scroll *, .frame *)")].find((own) => own.getBoundingClientRect().right > innerWidth);
    await page.waitForFunction(fits, null, { timeout: 10_000 }).catch(async () => {
      assert.fail(`${name} is wider than ${width}, at ${await (await page.evaluateHandle(spilt)).evaluate((own) => own?.outerHTML.slice(0, 200))}`);
    });
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    assert.deepEqual(serious.map(({ id, nodes }) => `${name} ${width} ${colorScheme}, ${id}: ${nodes[0].html}`), []);
    if (folder) await page.screenshot({ path: path.join(folder, `${name}-${width}-${colorScheme}.png`), fullPage: true });
  }
}
