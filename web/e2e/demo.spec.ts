import { expect } from "@playwright/test";
import { button, status, test, transcript, tree } from "./fixtures";

test("the demo runs from a first message to a task marked done", async ({ page, yard }) => {
  await page.goto(yard.signInLink);
  await expect(page.getByText("The agents are scripted")).toBeVisible();
  await button(page, "Add a greeting to the sample project").click();
  await expect(transcript(page)).toContainText("I passed that to the Captain of sample");

  await expect(tree(page).getByRole("heading", { name: "Waiting on you" })).toBeVisible();
  await tree(page).getByRole("link", { name: "Needs input Add a greeting" }).first().click();
  await button(page.getByRole("region", { name: "Question for you" }), "Ahoy!").click();
  await expect(transcript(page)).toContainText("Updated GREETING.md.");
  await expect(status(page)).toHaveText("Idle");
  await expect(tree(page).getByRole("heading", { name: "Waiting on you" })).toBeHidden();
  await transcript(page)
    .getByRole("button", { name: /^Bash git add/ })
    .click();
  await expect(transcript(page)).toContainText("1 file changed");

  await tree(page).getByRole("link", { name: "Coordinator" }).click();
  const report = page
    .getByRole("article", { name: "Report" })
    .filter({ hasText: "Add a greeting is ready for review" });
  await expect(report.last()).toContainText("Captain of sample");
  await report.last().getByRole("link", { name: "Idle Add a greeting" }).click();

  await button(page, "Mark done").click();
  await expect(status(page)).toHaveText("Done");
  await expect(tree(page).getByRole("link", { name: "Add a greeting" })).toBeHidden();
  await button(tree(page), "1 done").click();
  await expect(tree(page).getByRole("link", { name: "Done Add a greeting" })).toBeVisible();
  await page.reload();
  await button(page, "Reopen").click();
  await expect(status(page)).toHaveText("Idle");
});

test("on a phone the tree is a drawer", async ({ page, yard }) => {
  await page.setViewportSize({ width: 390, height: 780 });
  await yard.createProject("tools");
  await yard.runScript("tools", "A title far too long to fit across the screen of a phone", "echo hello");
  await page.goto(yard.signInLink);
  await button(page, "Menu").click();
  await tree(page).getByRole("link", { name: "A title far too long" }).click();
  await expect(tree(page)).toBeHidden();
  await button(page, "Details").click();
  await expect(page.getByText("with no sandbox")).toBeVisible();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
});
