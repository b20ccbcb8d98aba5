import assert from "node:assert/strict";

/** What a researcher does in a page, by the names that they see. */
export function researcherAt(page) {
  const exact = { exact: true };
  const field = (label) => page.getByLabel(label, exact).first();
  const button = (name) => page.getByRole("button", { name, exact: typeof name === "string" }).first();
  const sees = (text) => page.getByText(text).first().waitFor();
  const saved = () => page.locator(".history").getByText("Saved", exact).waitFor();
  return {
    field,
    button,
    sees,
    saved,
    press: (name) => button(name).click(),
    follow: (name) => page.locator("main").getByRole("link", { name, exact: typeof name === "string" }).first().click(),
    tab: (name) => page.locator(".tabs").getByRole("link", { name, ...exact }).click(),
    async set(values) {
      for (const [label, text] of Object.entries(values)) {
        await field(label).fill(String(text));
        await field(label).blur();
        await saved();
      }
    },
    async holds(label, text) {
      const control = await field(label).elementHandle();
      await page.waitForFunction(([control, text]) => control.value === text, [control, text]).catch(async () => {
        assert.equal(await control.inputValue(), text, label);
      });
    },
    /** The value under a label in a row of facts. */
    fact: (label) => page.locator(".facts div", { has: page.getByText(label, exact) }).locator("dd").first().innerText(),
  };
}
