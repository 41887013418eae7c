import { expect } from "@playwright/test";
import { openScript, outputLines, say, status, test } from "./fixtures";

for (const hasSharedWorker of [true, false]) {
  test(`a restart loses and repeats no line, ${hasSharedWorker ? "with" : "without"} a shared worker`, async ({
    page,
    yard,
    expectedErrors,
  }) => {
    expectedErrors.push(/ERR_CONNECTION_(REFUSED|RESET)|ERR_INCOMPLETE_CHUNKED_ENCODING/);
    if (!hasSharedWorker) await page.addInitScript(() => Reflect.deleteProperty(window, "SharedWorker"));
    await openScript(page, yard, `seq 1 3\n${yard.hold("down")}\nseq 4 6\n${yard.hold("up")}\nseq 7 9`);
    await expect.poll(() => outputLines(page)).toEqual([..."123"]);

    await yard.kill("SIGKILL");
    await expect(page.getByText("Reconnecting…")).toBeVisible();
    yard.release("down");
    await yard.start();
    await expect(page.getByText("Reconnecting…")).toBeHidden();
    yard.release("up");
    await expect(status(page)).toHaveText("Idle");
    await expect.poll(() => outputLines(page)).toEqual([..."123456789"]);
  });
}

test("eight tabs stay live, and outlive the first", async ({ page, yard, context }) => {
  await openScript(page, yard, "echo 0");
  const tabs = [page];
  while (tabs.length < 8) {
    const tab = await context.newPage();
    await tab.goto(page.url());
    await expect.poll(() => outputLines(tab)).toEqual(["0"]);
    tabs.push(tab);
  }
  await say(page, "echo 1");
  for (const tab of tabs) await expect.poll(() => outputLines(tab)).toEqual([..."01"]);

  await tabs.shift()?.close();
  for (const sender of tabs.slice(-1)) await say(sender, "echo 2");
  for (const tab of tabs) await expect.poll(() => outputLines(tab)).toEqual([..."012"]);
});
