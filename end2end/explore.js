// Explores the studies that `mentor.rs` leaves, from a figure down to two answers side by side.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";
import { readerAt } from "./reader.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { field, sees, press, follow, tab, fact } = researcherAt(page);
  const { figure, drawn, marks, hover, click, lasso } = readerAt(page);
  const statistics = page.locator(".statistics[aria-busy=false]");
  const statistic = async (name) => {
    await statistics.locator("table").filter({ hasNotText: "…" }).waitFor();
    return statistics.getByRole("row", { name: new RegExp(`^${name}`) }).first().locator("td").allInnerTexts();
  };
  const shows = async (cells) => {
    await sees(new RegExp(`^${cells} of \\d+ cells`));
    await page.waitForFunction((cells) => document.querySelector("#view .plot")?.data?.flatMap((own) => own.customdata ?? []).length === cells, cells);
  };
  const scripts = [];
  page.on("request", (request) => scripts.push(request.url()));
  await open(page, link);
  for (const path of ["cells", "answers", "reports"]) await open(page, new URL(`/studies/small/${path}`, link));
  assert(!scripts.some((url) => url.includes("plotly")), "only pages with figures load plotly.js");

  await tab("Results");
  await drawn();
  assert.equal(await page.locator(".verdict:not(.exploratory) .eyebrow .badge").innerText(), "Registered");
  assert.deepEqual(await page.locator("figure").evaluateAll((all) => all.map(({ id }) => id)), ["level", "shift", "held-out-gain", "residuals", "panel", "widening", "heat-map"]);
  const registered = await page.getByRole("row", { name: /^Log-probability shift, nats/ }).locator("td").allInnerTexts();
  await inspect(page, "results-rounds");
  const prompts = [];
  for (const mark of await marks("level", 1).all()) prompts.push(await hover(mark));
  assert(prompts.some((text) => text.includes("=<b>You</b> **are** a")), prompts.join());
  await click(marks("widening").last());
  await sees(/Context: \w+ ✕/);

  await tab("Explore");
  await shows(22);
  assert.deepEqual([await statistic("Cells"), await statistic("Partial Spearman")], [["22", "22"], [registered[2], registered[2]]]);
  await field("Slot").selectOption("Fixed");
  await figure("view").getByText("(fixed slot)").first().waitFor();
  await field("Compare with").selectOption("Round 1");
  await statistics.getByText("This view, round 1").waitFor();
  assert.deepEqual(await statistic("Cells"), ["22", "22", "18", "18"]);
  await drawn();
  await inspect(page, "explore-rounds");
  await press("chef_s42");
  await shows(11);
  await field("Round").selectOption("Round 1");
  await shows(9);
  await follow("Every figure and check on them");
  await page.locator(".verdict.exploratory").getByText("9 of 18 cells").waitFor();
  assert.equal(await page.getByText("Registered", { exact: true }).count(), 0);

  await sees("Round 1 of 2");
  await tab("Answers");
  await sees("1 to 25 of 40");
  await open(page, new URL("/studies/small/answers", link));
  await field("Search the answers").fill("MADRID");
  await page.locator(".found[aria-busy=false] .answers").getByText("Madrid").first().waitFor();
  await page.waitForURL(/search=MADRID/);
  await field("Context").selectOption("cook");
  await sees("1 to 2 of 2");
  await follow(/capital of <i>Spain<\/i>/);
  await field("Beside it").selectOption("poet");
  await page.locator(".compared.of-2").waitFor();
  assert.deepEqual(await page.locator("blockquote").allInnerTexts(), ["You are a cook.", "=<b>You</b> **are** a poet."]);
  assert.equal(await page.locator(".compared .speaker").count(), 4);
  await inspect(page, "row-beside");
  const shifts = [];
  for (const turn of ["Next probe", "Previous probe"]) {
    await page.getByRole("link", { name: turn }).waitFor();
    shifts.push(Number((await page.getByRole("row", { name: /^Log-probability, nats/ }).first().locator("td").last().innerText()).replace("−", "-")));
    await follow(turn);
  }
  await follow("chef_s42 → cook");
  await sees("All 2");
  assert(Math.abs(Number(await fact("Log-probability shift, nats")) - (shifts[0] + shifts[1]) / 2) < 0.011, "a cell is the mean of its rows");
  await inspect(page, "cell-marker");

  // Names that are markup, or part of an address, stay themselves.
  await open(page, new URL("/studies/spring/explore", link));
  await shows(72);
  await inspect(page, "explore");
  await press("<cold>");
  await shows(36);
  await field("Persona").selectOption("<a href=/x>link</a>");
  await shows(33);
  await lasso("view", 0.02, 0.5);
  await sees("A lasso of 15 cells");
  await shows(15);
  await field("Predictor").selectOption("Gaussian KL, nats");
  await figure("view").getByText("against the Gaussian KL").waitFor();
  await page.reload();
  await shows(15);
  assert.deepEqual(await statistic("Cells"), ["72", "15"]);
  await inspect(page, "explore-filtered");
  await page.goBack();
  await page.goBack();
  await shows(33);
  await press("Clear all");
  await shows(72);
  const hovers = [];
  for (const mark of (await marks("view").all()).slice(0, 12)) hovers.push(await hover(mark));
  assert(hovers.some((text) => text.includes("<i>poet</i> → ")) && hovers.some((text) => text.includes("%{x} &amp; 2024")), hovers.join());
  await figure("view-heat-map").locator(".xtick").getByText("<a href=/x>link</a>").waitFor();
  assert.equal(await page.locator(".plot a, .plot tspan[style*=bold], .plot tspan[style*=italic]").count(), 0);
  const tiles = figure("view-heat-map").locator(".nsewdrag");
  await tiles.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await tiles.boundingBox();
  await page.mouse.move(x + (2.5 * width) / 24, y + height / 2, { steps: 3 });
  await page.locator(".hovertext").getByText("a&b=c").waitFor();
  await page.mouse.down();
  await page.mouse.up();
  await sees("chef, in the context a&b=c #d %20/e+f");
  await sees("<img src=x onerror=alert(1)></script><script>alert(2)</script>");
  await follow("Question <2>?");
  await sees("**strong** ![x](y)");
  await page.reload();
  await follow("chef → a&b=c #d %20/e+f");
  await sees("All 5");
  assert.equal(await page.locator("main :is(img, b, i, sup, script)").count(), 0);

  await open(page, new URL("/studies/hall/explore", link));
  await drawn();
  await lasso("view", 0.7, 0.99);
  await sees(/^14 of 92 cells/);
  await follow("List these cells");
  await sees("1 to 14 of 14");
  await inspect(page, "cells");
});
