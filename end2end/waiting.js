// Every page while the server has not answered, and once it cannot. Needs the studies that `stages.rs` leaves.
import assert from "node:assert/strict";
import { inBrowser, inspect, open } from "./browser.js";
import { researcherAt } from "./researcher.js";

const TABS = ["setup", "contexts", "gate", "register", "runs", "review", "results", "explore", "cells", "cell", "row", "answers", "reports", "files"];
const PAGES = {
  home: "/",
  new: "/new",
  people: "/people",
  report: "/reports/any",
  "report-draft": "/reports/any/edit",
  study: "/studies/small",
  ...Object.fromEntries(TABS.map((tab) => [tab, `/studies/small/${tab}`])),
};

await inBrowser(async (page, link) => {
  const { field, sees, press, tab } = researcherAt(page);
  await open(page, link);

  /** Does `act` at the page `from`, holds back the answers to `calls`, and then cuts them off. */
  const unanswered = async (name, from, calls, act, busy) => {
    await open(page, new URL(from, link));
    let cut;
    const isCut = new Promise((resolve) => (cut = resolve));
    await page.route(calls, (route) => isCut.then(() => route.abort("internetdisconnected")));
    await act();
    await sees(busy);
    await inspect(page, `${name}-waiting`);
    cut();
    await sees("Spillway is not answering");
    await inspect(page, `${name}-unanswered`);
    await page.unrouteAll({ behavior: "wait" });
  };

  const follow = (href) => {
    const anchor = document.body.appendChild(Object.assign(document.createElement("a"), { href }));
    anchor.click();
    anchor.remove();
  };
  for (const [name, path] of Object.entries(PAGES)) {
    await unanswered(name, "/import", /\/api\//, () => page.evaluate(follow, path), "Loading…");
  }

  const file = { name: "cells.csv", mimeType: "text/csv", buffer: Buffer.from("source,context\na,b") };
  await unanswered("import", "/import", /\/api\/upload/, () => field("Choose files").setInputFiles(file), "Sending the files…");
  await unanswered("create", "/new", /\/api\/create/, () => press("Create the study"), "Creating the study…");
  await unanswered("model", PAGES.study, /\/api\/model/, () => tab("Setup"), "Looking for the model…");
  await unanswered("proposal", PAGES.study, /\/api\/registrations/, () => tab("Register"), "Checking the study");
  await unanswered("quote", PAGES.study, /\/api\/cost/, () => tab("Runs"), "Checking the study");
  await unanswered("trial", `${PAGES.contexts}?context=poet`, /\/api\/try_context/, () => press("Try it"), "Asking the model");
  assert.equal(await page.title(), "small · Spillway");
});
