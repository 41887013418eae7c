import { expect } from "@playwright/test";
import { button, outputLines, test, tree } from "./fixtures";

test("a project is created, edited, given a variable and deleted", async ({ page, yard, expectedErrors }) => {
  expectedErrors.push(/status of 400/);
  await page.goto(yard.signInLink);
  await button(page, "New project").click();
  await page.getByLabel("Name").fill("shop");
  await page.getByLabel("Repo").fill(`${yard.folder}/no-such-repo`);
  await button(page, "Create project").click();
  await expect(page.getByRole("alert")).toContainText("Give the absolute path of a git repo");
  await page.getByLabel("Repo").fill(`${yard.folder}/data/sample-repo`);
  await button(page, "Create project").click();
  await expect(page.getByRole("heading", { name: "Brief the Captain of shop" })).toBeVisible();

  await button(page, "Project settings").click();
  await page.getByLabel("Variable").fill("SHOP_TOKEN");
  await page.getByLabel("Value").fill("a-made-up-value");
  await button(page, "Set variable").click();
  await expect(button(page, "Remove SHOP_TOKEN")).toBeVisible();
  await expect(page.getByLabel("Value")).toBeEmpty();
  const model = page.getByRole("form", { name: "model", exact: true });
  await model.getByRole("textbox").fill("opus");
  await button(model, "Save").click();
  await expect(model).toContainText("Saved for this project");
  await page.getByLabel("Name").fill("store");
  await button(page, "Save project").click();
  await expect(tree(page).getByRole("link", { name: "store" })).toBeVisible();

  await page.goto(await yard.runScript("store", "Measure", 'expr "$SHOP_TOKEN" : ".*"'));
  await expect.poll(() => outputLines(page)).toEqual(["15"]);
  await expect(tree(page).getByRole("link", { name: "Idle Measure" })).toBeVisible();

  await tree(page).getByRole("link", { name: "store" }).click();
  await button(page, "Project settings").click();
  await button(page, "Remove SHOP_TOKEN").click();
  await expect(button(page, "Remove SHOP_TOKEN")).toBeHidden();
  await button(page, "Delete project").click();
  await page.keyboard.press("Escape");
  await button(page, "Delete project").click();
  await button(page.getByRole("dialog", { name: "Delete store?" }), "Delete project").click();
  await expect(page.getByRole("heading", { name: "Coordinator" })).toBeVisible();
  await expect(tree(page).getByRole("link")).toHaveText(["Coordinator"]);
});

test("yard settings show where each value came from", async ({ page, yard, expectedErrors }) => {
  expectedErrors.push(/status of 400/);
  await page.goto(yard.signInLink);
  await button(page, "Yard settings").click();
  const slots = page.getByRole("form", { name: "local_slots" });
  await expect(slots).toContainText("From the environment");
  await slots.getByRole("textbox").fill("many");
  await button(slots, "Save").click();
  await expect(slots.getByRole("alert")).toContainText("a number from 1");
  await slots.getByRole("textbox").fill("7");
  await button(slots, "Save").click();
  await expect(slots).toContainText("Saved for the yard");
  await button(slots, "Reset").click();
  await expect(slots.getByRole("textbox")).toHaveValue("4");
});
