import { expect } from "@playwright/test";
import { button, openScript, status, test, transcript, tree } from "./fixtures";

test.use({ variables: { YARDARM_LOCAL_SLOTS: "1" } });

test("the brake changes why a task waits, and stops what runs", async ({ page, yard }) => {
  await openScript(page, yard, yard.hold("never"));
  await expect(status(page)).toHaveText("Working");
  await page.goto(await yard.runScript("tools", "Next", "echo ran"));
  const why = page.getByRole("region", { name: "Why it waits" });
  const sidebar = page.getByRole("complementary");
  await expect(why).toContainText("Waiting for a slot");
  await button(sidebar, "Pause").click();
  await expect(why).toContainText("The yard is paused.");
  await button(sidebar, "Resume").click();
  await expect(why).toContainText("Waiting for a slot");

  await button(sidebar, "Stop all").click();
  await button(page.getByRole("dialog"), "Stop all").click();
  await expect(tree(page).getByRole("link", { name: "Idle Script" })).toBeVisible();
  await expect(why).toContainText("The yard is paused.");
  await button(page.getByRole("region", { name: "Yard notices" }), "Resume").click();
  await expect(status(page)).toHaveText("Idle");
  await expect(transcript(page).locator(".output")).toHaveText("ran");
});

test("a missing agent shows its reason and fix", async ({ page, yard }) => {
  await yard.createProject("tools");
  await page.goto(yard.signInLink);
  await yard.api.POST("/api/tasks", { body: { project: "tools", prompt: "Think", agent: "claude" } });
  await tree(page).getByRole("link", { name: "Think" }).click();
  await expect(button(page, "Try again")).toBeVisible();
  const { reason, fix } = (await yard.api.GET("/api/yard")).data?.blocked.claude ?? {};
  for (const name of ["Yard notices", "Why it waits"]) {
    for (const text of [reason, fix])
      await expect(page.getByRole("region", { name })).toContainText(String(text).replaceAll("`", ""));
  }
});

test("a turn on an unreachable host shows its reason and fix", async ({ page, yard }) => {
  await openScript(page, yard, yard.hold("never"));
  await expect(transcript(page)).toContainText("Working…");
  // It takes two hosts to cause this, so it is added to the server's answers.
  const waiting = { cause: "unreachable", reason: "Its turn began on another host.", fix: "Stop it and retry." };
  await page.route("**/api/tasks?*", async (route) => {
    const tasks: object[] = await (await route.fetch()).json();
    await route.fulfill({ json: tasks.map((task) => ({ ...task, waiting })) });
  });
  await yard.createProject("causes-a-yard-event");
  await expect(page.getByRole("region", { name: "Why it waits" })).toHaveText(waiting.reason + waiting.fix);
  await expect(transcript(page)).not.toContainText("Working…");
  await page.unrouteAll({ behavior: "wait" });
});
