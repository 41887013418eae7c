import { expect, type Page } from "@playwright/test";
import { button, openScript, outputLines, status, test, transcript, tree } from "./fixtures";

const isAtEnd = (page: Page) => transcript(page).evaluate((it) => it.scrollHeight - it.clientHeight - it.scrollTop < 2);

const lineInSight = (page: Page) =>
  transcript(page).evaluate((it) => {
    const { x, y, width } = it.getBoundingClientRect();
    const row = document.elementFromPoint(x + width / 2, y + 100);
    return `${row?.textContent?.slice(0, 20)} at ${Math.round(row?.getBoundingClientRect().y ?? 0)}`;
  });

test("a long transcript follows its end, holds still for a reader, and pages both ways", async ({ page, yard }) => {
  const print = (from: number, to: number) => `seq -f '%.0f of a very long and rather dull build log' ${from} ${to}`;
  await openScript(page, yard, `${print(1, 100_000)}\n${yard.hold("more")}\n${print(100_001, 200_000)}`);
  const numbers = async () => (await outputLines(page)).map((line) => Number.parseInt(line, 10));
  await expect.poll(async () => (await numbers()).at(-1)).toBe(100_000);
  await expect.poll(() => isAtEnd(page)).toBe(true);
  expect((await numbers()).length).toBeLessThan(3000);

  await transcript(page).evaluate((it) => it.scrollBy(0, -500));
  await expect(button(page, "Jump to latest")).toBeVisible();
  const reading = await lineInSight(page);
  yard.release("more");
  await expect(status(page)).toHaveText("Idle");
  expect(await lineInSight(page)).toBe(reading);

  const scrollUntil = async (top: number, wanted: number) => {
    await expect(async () => {
      await transcript(page).evaluate((it, to) => it.scrollTo(0, to), top);
      expect(await numbers()).toContain(wanted);
    }).toPass({ intervals: [100], timeout: 30_000 });
    const shown = await numbers();
    expect(shown).toEqual(shown.map((_, index) => (shown[0] ?? 0) + index));
  };
  await scrollUntil(0, 1);
  await scrollUntil(1e8, 200_000);
  await scrollUntil(0, 1);
  await button(page, "Jump to latest").click();
  await expect.poll(async () => (await numbers()).at(-1)).toBe(200_000);
  await expect.poll(() => isAtEnd(page)).toBe(true);
});

test("a long text is clipped, and opens where it is", async ({ page, yard }) => {
  await openScript(page, yard, `${"# padding\n".repeat(300)}# the end`);
  await expect(status(page)).toHaveText("Idle");
  const message = page.getByRole("article");
  await expect(message).not.toContainText("the end");
  await page.getByRole("button", { name: "Show all" }).click();
  await expect(message).toContainText("the end");
  await expect.poll(() => isAtEnd(page)).toBe(false);
  await expect(button(page, "Show less")).not.toBeInViewport();
  await button(page, "Show less").click();
  await expect(button(page, "Jump to latest")).toBeHidden();
});

test("the tree reaches every task of more than one page, and renders few", async ({ page, yard }) => {
  await yard.createProject("tools");
  await yard.api.POST("/api/yard/pause");
  for (let batch = 0; batch < 12; batch++) {
    const tasks = Array.from({ length: 100 }, (_, index) => ({ title: `Job ${batch}.${index}`, prompt: "true" }));
    await yard.api.POST("/api/tasks/batch", { body: { project: "tools", agent: "shell", tasks } });
  }
  await page.goto(yard.signInLink);
  await expect(async () => {
    await tree(page).evaluate((it) => it.scrollTo(0, it.scrollHeight));
    await expect(tree(page).getByRole("link", { name: /Job 0\.0$/ })).toBeVisible({ timeout: 200 });
  }).toPass();
  expect(await tree(page).getByRole("link").count()).toBeLessThan(60);
});
