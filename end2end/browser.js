import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const folders = process.env.PATH.split(path.delimiter);
  const onPath = folders.flatMap((folder) => names.map((name) => path.join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert(found, "The browser tests need Chromium on PATH, or its path in CHROMIUM.");
  return found;
}

/** Gives `story` a page and the sign-in link. Fails on a script error or a request to another host. */
export async function inBrowser(story) {
  const link = new URL(process.argv[2]);
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-quic"] });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(`A dialog opened: ${dialog.message()}`));
    page.on("console", (message) => {
      // Stories check the statuses that they expect.
      if (message.type() === "error" && !/status of 40[14]/.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== link.origin) faults.push(`Asked for ${request.url()}`);
    });
    await story(page, link);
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
