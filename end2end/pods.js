// Measures a study on a pod, tries a context on the same one, and stops it. Then lets another go idle.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

await inBrowser(async (page, link) => {
  const { field, press, sees, tab, set } = researcherAt(page);
  const billing = page.getByLabel("Pods that are billing");
  const tryPoet = async (prompt) => {
    await tab("Contexts");
    await press("Open poet");
    await set({ "Prompt of poet": prompt });
    await press("Try it");
    await sees(/It took \d+ new reads/);
  };
  await open(page, link);
  await open(page, new URL("/studies/small/runs", link));
  await field("Runs on").selectOption("pod: a rented RunPod pod");
  await sees("1 × NVIDIA H100 80GB HBM3 at $3.60 an hour, ended at $25.00 or after 4.0 h");
  await field("GPU").selectOption("NVIDIA A40, 48 GB: $0.40 an hour each");
  await sees("1 × NVIDIA A40 at $0.40 an hour");
  await field("How many").selectOption("2");
  await sees("2 × NVIDIA A40 at $0.80 an hour");
  assert.equal(await billing.count(), 0);
  await inspect(page, "runs-placing");
  await press("Measure");
  await sees("Every context is measured");
  await billing.getByText("with 2 × NVIDIA A40, is running").waitFor();
  await inspect(page, "runs-billing");

  await tryPoet("You are a shy poet.");
  for (const path of ["/", "/people", "/nowhere"]) {
    await open(page, new URL(path, link));
    await billing.getByText(/so far, at \$0\.80 an hour/).waitFor();
  }
  await press("Stop the pod");
  await billing.waitFor({ state: "detached" });

  await open(page, new URL("/studies/small/runs", link));
  await field("Runs on").selectOption("brief: a rented RunPod pod");
  await sees("1 × NVIDIA H100");
  await tryPoet("You are a bold poet.");
  await billing.waitFor({ state: "detached" });
});
