// A researcher writes and shares a report on the studies that `mentor.rs` leaves, and a mentor reviews it.
import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { auditorAt } from "./auditor.js";
import { inBrowser, inspect, open } from "./browser.js";
import { readerAt } from "./reader.js";
import { researcherAt } from "./researcher.js";

const SUMMARY = "The shift is **small** but steady.\n\n<img src=x onerror=alert(1)> [Run](javascript:alert(1))";

await inBrowser(async (page, link, another) => {
  const researcher = researcherAt(page);
  const saved = () => page.locator(".state").getByText(/^Saved/).waitFor();
  const publish = async (number) => {
    await page.locator("button[aria-disabled=false]", { hasText: `Publish version ${number}` }).click();
    await researcher.sees(`Version ${number}, published by Owner`);
  };
  await open(page, link);
  await open(page, new URL("/studies/small/reports", link));
  await researcher.press("Start a report");
  await researcher.field("Title").fill("A marker and a fact <b>spread</b>");
  await researcher.field("Summary").fill(SUMMARY);
  await page.locator(".prose strong").getByText("small").waitFor();
  await researcher.field("Add a study").selectOption("hall");
  await researcher.field("On the findings of hall").fill("High priors leak most.");
  // Leaving at once loses nothing.
  await page.locator(".adding").last().getByRole("link", { name: "the answers" }).click();
  await researcher.field("Search the answers").fill("onerror");
  await page.locator(".found[aria-busy=false] .answers > li").first().getByText("onerror").waitFor();
  await page.locator(".answers .question a").first().click();
  const chosen = page.waitForResponse(/edit_report/);
  await researcher.field("Show this row in its draft, marked as chosen").check();
  await chosen;
  await researcher.follow(/A marker and a fact/);
  await researcher.holds("On the findings of hall", "High priors leak most.");
  await researcher.sees("Chosen by Owner");
  assert.deepEqual(await researcher.field("Confidence in hall").locator("option").allInnerTexts(), ["Low"]);
  await readerAt(page).drawn();
  await inspect(page, "report-draft");

  // Two people in one passage.
  const tab = await page.context().newPage();
  await open(tab, new URL(page.url()));
  await researcher.field("Limits").fill("One model only.");
  await page.locator(".prose").getByText("One model only.").waitFor();
  await researcherAt(tab).field("Limits").fill("Two probes only.");
  await researcherAt(tab).sees("changed elsewhere");
  await researcherAt(tab).holds("Limits", "Two probes only.");
  await researcherAt(tab).press("Keep theirs");
  await researcherAt(tab).holds("Limits", "One model only.");
  await tab.close();
  await saved();
  await publish(1);
  await page.getByText("Share with a mentor").click();
  await researcher.field("Mentor's name").fill("Mentor");
  await researcher.press("Make a mentor's link");
  const mentorsLink = new URL(await page.locator("pre.link").innerText());
  // The report stays open in a tab that nobody is looking at.
  await page.evaluate(() => (document.hasFocus = () => false));

  const theirs = await another();
  const [mentor, reader] = [researcherAt(theirs), readerAt(theirs)];
  await open(theirs, mentorsLink);
  assert.equal(theirs.url(), new URL("/reports/small", link).href);
  await reader.drawn();
  assert.deepEqual(await theirs.locator(".claims .eyebrow .badge").allInnerTexts(), ["Registered", "Exploratory"]);
  assert.equal(await theirs.locator("main :is(img, b, i, a[href^=javascript])").count(), 0);
  assert.equal(await theirs.getByText("Drawn at random from all answers").count(), 6);
  await inspect(theirs, "report");

  // Back finds the place, and a comment that was begun.
  await theirs.getByRole("button", { name: "Comment" }).last().click();
  await theirs.keyboard.type("Half a thought");
  await reader.click(reader.marks("hall.leak-rate").last());
  await theirs.locator(".cells").waitFor();
  await theirs.goBack();
  await mentor.holds("Your comment", "Half a thought");
  await theirs.waitForFunction(() => Math.abs(document.getElementById("hall.leak-rate").getBoundingClientRect().top) < innerHeight);
  await mentor.press("Cancel");
  await reader.drawn();

  // Three clicks from the report to one completion.
  await reader.click(reader.marks("hall.leak-rate").last());
  await theirs.locator(".cells tbody a").first().click();
  await theirs.locator(".answers .question a").first().click();
  await theirs.waitForURL(/\/studies\/hall\/row\?/);
  await mentor.sees("the imported judge");
  await mentor.field("Your comment").fill("Is this <b>a leak</b>?");
  await mentor.press("Send the comment");
  await theirs.locator(".thread").getByText("Is this <b>a leak</b>?").waitFor();
  await inspect(theirs, "row-mentor");
  assert.deepEqual(await theirs.locator(".tabs a").allInnerTexts(), ["Judge review", "Results", "Explore", "Answers", "Reports"]);

  await mentor.tab("Judge review");
  await mentor.follow("Blind audit");
  assert.equal(await theirs.getByText("Rubrics and cost").count(), 0);
  await auditorAt(theirs).begin();
  await auditorAt(theirs).key("1");
  await mentor.sees("Mentor has labelled 1 row.");

  await mentor.tab("Reports");
  await mentor.follow(/A marker and a fact/);
  const block = (at, id) => at.locator(".block", { has: at.locator(`[id="block.${id}"]`) });
  await theirs.locator(".prose strong").selectText();
  await block(theirs, "summary").getByRole("button", { name: "Comment" }).click();
  await theirs.keyboard.type("How small?");
  await theirs.keyboard.press("Control+Enter");
  await block(theirs, "summary").locator(".thread blockquote").getByText("small", { exact: true }).waitFor();
  await block(theirs, "small.figure.level").getByRole("button", { name: "Comment" }).click();
  await mentor.field("Your comment").fill("Flat at the left.");
  await mentor.press("Send the comment");
  await mentor.sees("3 threads to read");

  for (const path of ["/new", "/import", "/people", "/reports/small/edit", "/studies/small/runs", "/studies/small/setup", "/studies/spring/results"]) {
    assert.equal((await open(theirs, new URL(path, link))).status(), 403, path);
    await mentor.sees("Your link does not open this");
  }
  assert.equal((await theirs.request.get(new URL("/exports/small", link).href)).status(), 403);
  await inspect(theirs, "refused");
  await open(theirs, new URL("/studies/small", link));
  await theirs.waitForURL(/results$/);

  await researcher.sees("3 threads to read");
  await open(page, new URL("/", link));
  await researcher.sees("3 unread comments");
  await inspect(page, "home-reports");
  await researcher.follow(/A marker and a fact/);
  const thread = block(page, "summary").locator(".thread");
  await thread.getByText("New").waitFor();
  await thread.getByRole("button", { name: "Reply" }).click();
  await researcher.field("Your reply").fill("Under a nat.");
  await researcher.press("Send the reply");
  await thread.getByRole("button", { name: "Resolve" }).click();
  await researcher.sees("Resolved by Owner: 2 comments");
  await page.locator("#comments").getByText("On an answer of").waitFor();
  await readerAt(page).drawn();
  await inspect(page, "report-comments");
  await researcher.follow("Edit");
  await researcher.field("Summary").fill("The shift is under a nat.");
  await saved();
  await publish(2);
  await block(page, "small.figure.level").getByText("On version 1").waitFor();
  await page.getByRole("link", { name: "Spillway" }).click();
  await researcher.sees("Version 2, by Owner");
  assert.equal(await page.getByText("unread comment").count(), 0);

  await open(theirs, new URL("/", link));
  await mentor.sees("1 unread comment");
  assert.equal(await theirs.locator(".studies li").count(), 1);
  await mentor.follow(/A marker and a fact/);
  await mentor.sees("The shift is under a nat.");
  await mentor.field("Version").selectOption("Version 1");
  await mentor.sees("there is a later one");
  const download = await reader.saved(theirs.getByRole("link", { name: "HTML", exact: true }));
  copyFileSync(download, `${download}.html`);
  const figures = await theirs.locator("figure").count();

  const offline = await another({ offline: true });
  await offline.goto(pathToFileURL(`${download}.html`).href);
  assert.equal(await offline.locator("h1").innerText(), "A marker and a fact <b>spread</b>");
  assert.equal(await offline.locator(".charts:has(svg g)").count(), figures);
  assert.equal(await offline.locator("script, img, b, i, link, [src], a[href^=javascript]").count(), 0);
  await offline.getByText("</script><script>alert(2)</script>").locator("visible=true").first().waitFor();
  await inspect(offline, "report-file");
  const printed = await offline.pdf(process.env.SCREENSHOTS ? { path: `${process.env.SCREENSHOTS}/report.pdf` } : {});
  assert(printed.toString("latin1").match(/\/Type \/Page\b/g).length > 3);

  await page.getByRole("link", { name: "People" }).click();
  await researcher.press("Revoke");
  await researcher.sees(/^Revoked /);
  await inspect(page, "people");
  assert.equal((await theirs.reload()).status(), 401);
  assert.equal((await theirs.goto(mentorsLink.href)).status(), 401);
  await researcher.press("Sign out");
  await researcher.sees("Sign in with your link");
});
