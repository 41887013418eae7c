import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { button, composer, say, status, test, transcript } from "./fixtures";
import type { Yard } from "./yard";

/** Opens a scripted task on the sample repo once its first turn is over. Each turn commits its message. */
async function openScriptedTask(page: Page, yard: Yard) {
  const repo = join(yard.folder, "data", "sample-repo");
  await yard.api.POST("/api/projects", { body: { name: "shop", repo } });
  const { data } = await yard.api.POST("/api/tasks", { body: { project: "shop", prompt: "one", agent: "scripted" } });
  const params = { path: { task: String(data?.id) } };
  const task = async () => (await yard.api.GET("/api/tasks/{task}", { params })).data;
  await page.goto(yard.signInLink);
  await page.goto(`${yard.url}/tasks/${data?.id}`);
  await expect.poll(async () => (await task())?.pushed_commit).toBeTruthy();
  await expect(status(page)).toHaveText("Idle");
  const env = { PATH: process.env.PATH, HOME: join(yard.folder, "home") };
  const git = (...args: string[]) => execFileSync("git", args, { cwd: repo, env, encoding: "utf8", stdio: "pipe" });
  return { task, git };
}

test("a refused push can be tried again", async ({ page, yard }) => {
  const { task, git } = await openScriptedTask(page, yard);
  const branch = String((await task())?.branch);
  git("checkout", branch);
  await say(page, "two");
  const problem = page.getByText("Its latest commits have not reached the project's repo.");
  await button(page, "Push again").click();
  const refusal = page.getByRole("dialog", { name: "That did not work" });
  await expect(refusal).toContainText("checked out");
  await button(refusal, "Close").click();
  await expect(problem).toBeVisible();

  git("checkout", "--detach");
  await button(page, "Push again").click();
  await expect(problem).toBeHidden();
  expect(git("show", `${branch}:NOTES.md`)).toContain("one\ntwo\n");
});

test("Steer joins the running turn, ahead of a message sent before it", async ({ page, yard }) => {
  const { task, git } = await openScriptedTask(page, yard);
  const { workdir = "", branch } = (await task()) ?? {};
  // The hook holds the scripted agent in its next commit.
  const hooks = join(workdir, ".git", "hooks");
  mkdirSync(hooks, { recursive: true });
  writeFileSync(join(hooks, "pre-commit"), `#!/bin/sh\n${yard.hold("commit")}\n`, { mode: 0o755 });
  await say(page, "two");
  await expect(transcript(page).getByRole("button", { name: /^Bash git add/ })).toHaveCount(2);
  await say(page, "later");
  await composer(page).fill("steered");
  await button(page, "Steer").click();
  await expect(composer(page)).toBeEmpty();
  yard.release("commit");
  await expect.poll(() => git("show", `${branch}:NOTES.md`)).toMatch(/two\nsteered\nlater\n$/);
  await expect(status(page)).toHaveText("Idle");
  await expect(transcript(page)).not.toContainText("Queued");
});
