/** What someone does at the blind audit, with no mouse. */
export function auditorAt(page) {
  const shown = () => page.locator(".blind [data-row]").evaluateAll((rows) => rows[0]?.dataset.row);
  const settled = () => page.locator(".blind[aria-busy=false] p:not(.waiting)").first().waitFor();
  return {
    shown,
    answer: () => page.locator(".blind .text").innerText(),
    async tabTo(name) {
      for (let presses = 0; presses < 60; presses++) {
        await page.keyboard.press("Tab");
        if ((await page.evaluate(() => document.activeElement.innerText)) === name) return page.keyboard.press("Enter");
      }
      throw new Error(`The Tab key never reaches ${name}`);
    },
    async begin() {
      await page.locator("[aria-label=Begin]:focus").waitFor();
      await page.keyboard.press("Enter");
      await settled();
    },
    /** Presses a key, and waits for another row. */
    async key(key) {
      const before = await shown();
      await page.keyboard.press(key);
      await page.waitForFunction((before) => document.querySelector(".blind [data-row]")?.dataset.row !== before, before);
      await settled();
    },
  };
}
