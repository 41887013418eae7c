import { expect } from "@playwright/test";
import { button, composer, test } from "./fixtures";

const PASSWORD = "gull-tangent-marmalade-47-oar";

test("without a password, only a fresh link signs in", async ({ page, yard, context, expectedErrors }) => {
  expectedErrors.push(/status of 401/);
  await page.goto(yard.signInLink);
  await composer(page).fill("Hello");
  await context.clearCookies();
  // A read that is still under way may be refused first, and take the composer away.
  await page.keyboard.press("Enter");
  await expect(page.getByText("yardarm open")).toBeVisible();
  await expect(page.getByLabel("Password")).toBeHidden();
  await page.goto(yard.signInLink);
  await expect(page.getByRole("alert")).toContainText("used or has expired");
});

test.describe("with a password", () => {
  test.use({ variables: { YARDARM_PASSWORD: PASSWORD } });

  test("it signs in to the page asked for, and signing out reaches every tab", async ({
    page,
    yard,
    context,
    expectedErrors,
  }) => {
    expectedErrors.push(/status of 401/);
    const signIn = async (password: string) => {
      await page.getByLabel("Password").fill(password);
      await button(page, "Sign in").click();
    };
    await yard.createProject("tools");
    await page.goto(await yard.runScript("tools", "Script", "true"));
    await signIn("a wrong guess");
    await expect(page.getByRole("alert")).toContainText("That is not the password.");
    await signIn(PASSWORD);
    await expect(page.getByRole("heading", { name: "Script" })).toBeVisible();

    const other = await context.newPage();
    await other.goto(yard.url);
    await button(other, "Sign out").click();
    await expect(other.getByLabel("Password")).toBeVisible();
    await signIn(PASSWORD);
    await yard.createProject("later");
    await expect(page.getByRole("link", { name: "later" })).toBeVisible();
  });
});
