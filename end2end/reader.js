/** What a reader does with figures and files. */
export function readerAt(page) {
  const figure = (id) => page.locator(`figure[id="${id}"]`);
  const centre = async (mark) => {
    await mark.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await mark.boundingBox();
    return [x + width / 2, y + height / 2];
  };
  const hover = async (mark) => {
    await page.mouse.move(...(await centre(mark)), { steps: 3 });
    // plotly.js looks at the pointer every 50 ms.
    await page.waitForTimeout(120);
    return page.locator(".hovertext").first().textContent();
  };
  return {
    figure,
    hover,
    /** Waits until every plot on the page has been drawn. */
    drawn: async () => {
      await page.locator(".plot .main-svg").first().waitFor();
      await page.waitForFunction(() => [...document.querySelectorAll(".plot")].every((plot) => plot.querySelector(".main-svg")));
    },
    marks: (id, plot = 0) => figure(id).locator(".plot").nth(plot).locator(".point"),
    /** plotly.js takes a click for the mark that the pointer rests on. */
    async click(mark) {
      await hover(mark);
      await page.mouse.down();
      await page.mouse.up();
    },
    /** Drags around the part of a plot between two shares of its width. */
    async lasso(id, from, to) {
      const area = figure(id).locator(".nsewdrag").first();
      await area.scrollIntoViewIfNeeded();
      const { x, y, width, height } = await area.boundingBox();
      const corners = [[from, 0.01], [to, 0.01], [to, 0.99], [from, 0.99]].map(([across, down]) => [x + across * width, y + down * height]);
      await page.mouse.move(...corners[0]);
      await page.mouse.down();
      for (const corner of corners.slice(1)) await page.mouse.move(...corner, { steps: 4 });
      await page.mouse.up();
    },
    /** The path of the file that a click saves. */
    async saved(control) {
      const [download] = await Promise.all([page.waitForEvent("download"), control.click()]);
      return download.path();
    },
  };
}
