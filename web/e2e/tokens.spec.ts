import { expect } from "@playwright/test";
import { button, openScript, status, test, transcript } from "./fixtures";

test("a token is created, shown once, used and revoked", async ({ page, context, yard, expectedErrors }) => {
  expectedErrors.push(/status of 4(00|09)/);
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await openScript(page, yard, "true");
  await expect(status(page)).toHaveText("Idle");
  await button(page, "API tokens").click();
  const dialog = page.getByRole("dialog", { name: "API tokens" });
  const row = (name: string) => dialog.getByRole("article", { name });
  const shown = dialog.getByLabel("Token value");
  const warning = dialog.getByText("can run any command as you");
  await expect(dialog).toContainText("There are no tokens.");
  await expect(warning).toBeHidden();

  await dialog.getByLabel("Name").fill("dashboard");
  await button(dialog, "Create token").click();
  await expect(row("dashboard")).toContainText("Read · All projects");
  await button(dialog, "Done").click();
  await expect(shown).toBeHidden();

  await dialog.getByLabel("Name").fill("dashboard");
  await dialog.getByLabel("Scope").selectOption("write");
  await dialog.getByLabel("Project").selectOption({ label: "tools" });
  await expect(warning).toBeVisible();
  await button(dialog, "Create token").click();
  await expect(dialog.getByRole("alert")).toBeVisible();
  await dialog.getByLabel("Name").fill("ci");
  await button(dialog, "Create token").click();
  await expect(row("ci")).toContainText("Write · tools");
  const value = await shown.inputValue();
  await button(dialog, "Copy").click();
  await expect(button(dialog, "Copied")).toBeVisible();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(value);

  await button(dialog, "Close").click();
  const send = () =>
    fetch(`${page.url().replace("/tasks/", "/api/chats/")}/messages`, {
      method: "POST",
      headers: { authorization: `Bearer ${value}`, "content-type": "application/json" },
      body: JSON.stringify({ message: "echo sent" }),
    });
  expect((await send()).status).toBe(200);
  await expect(transcript(page).getByRole("article").filter({ hasText: "echo sent" })).toContainText("An API token");

  await button(page, "API tokens").click();
  await expect(row("ci")).toBeVisible();
  await expect(shown).toBeHidden();
  const confirmation = page.getByRole("dialog", { name: "Revoke ci?" });
  await button(row("ci"), "Revoke").click();
  await button(confirmation, "Cancel").click();
  expect((await send()).status).toBe(200);
  await button(row("ci"), "Revoke").click();
  await button(confirmation, "Revoke").click();
  await expect(row("ci")).toBeHidden();
  await expect(row("dashboard")).toBeVisible();
  expect((await send()).status).toBe(401);
});

test("a token can be copied with no clipboard API, as on plain http", async ({ page, yard }) => {
  await page.addInitScript(() => Object.defineProperty(navigator, "clipboard", { value: undefined }));
  await page.goto(yard.signInLink);
  await button(page, "API tokens").click();
  await page.getByLabel("Name").fill("ci");
  await button(page, "Create token").click();
  const value = await page.getByLabel("Token value").inputValue();
  await button(page, "Copy").click();
  await expect(button(page, "Copied")).toBeVisible();
  await button(page, "Done").click();
  await page.getByLabel("Name").press("ControlOrMeta+V");
  await expect(page.getByLabel("Name")).toHaveValue(value);
});
