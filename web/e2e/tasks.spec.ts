import { expect } from "@playwright/test";
import { button, composer, openScript, outputLines, say, status, test, transcript, tree } from "./fixtures";

test("a shell task shows live output, and can be stopped, retried and queued for", async ({ page, yard }) => {
  await yard.createProject("tools");
  await page.goto(yard.signInLink);
  await button(page, "New task in tools").click();
  await page.getByLabel("Prompt").fill(`echo one\n${yard.hold("first")}\necho two\n${yard.hold("second")}`);
  await page.getByLabel("Title").fill("Count");
  await page.getByLabel("Agent").selectOption("shell");
  await button(page, "Start task").click();
  await expect.poll(() => outputLines(page)).toEqual(["one"]);
  yard.release("first");
  await expect.poll(() => outputLines(page)).toEqual(["one", "two"]);
  await expect(button(page, "Steer")).toBeHidden();

  await button(page, "Stop").click();
  await expect(transcript(page)).toContainText("Stopped by the owner.");
  await button(page, "Retry").click();
  await expect.poll(() => outputLines(page)).toEqual(["one", "two", "one", "two"]);

  await say(page, "echo three; exit 3");
  const message = page.getByRole("article").filter({ hasText: "echo three" });
  await expect(message).toContainText("Queued");
  yard.release("second");
  await expect(status(page)).toHaveText("Failed");
  await expect(message).not.toContainText("Queued");
  await expect(transcript(page)).toContainText("exit status: 3");

  const saved = page.waitForResponse("**/priority");
  await page.getByRole("combobox", { name: "Priority" }).selectOption("high");
  await saved;
  await page.reload();
  await expect(page.getByRole("combobox", { name: "Priority" })).toHaveValue("high");
});

test("hostile HTML and Markdown stay text", async ({ page, yard }) => {
  const requested: string[] = [];
  page.on("request", (request) => requested.push(request.url()));
  const hostile = `**bold** <img src=x onerror=alert(1)> <script>alert(2)</script> [link](javascript:alert(3)) ![pixel](${yard.url}/pixel.png)`;
  await openScript(page, yard, `echo '${hostile}'`);
  await expect.poll(() => outputLines(page)).toEqual([hostile]);
  const dangerous = transcript(page).locator("img, script, a[href^='javascript']");
  await expect(dangerous).toHaveCount(0);

  // The Captain is sent the output as a report, which is rendered as Markdown.
  await tree(page).getByRole("link", { name: "tools" }).click();
  const report = page.getByRole("article", { name: "Report" });
  await expect(report.locator("strong")).toHaveText("bold");
  await expect(report).toContainText("<script>alert(2)</script> link [image: pixel]");
  await expect(dangerous).toHaveCount(0);
  expect(requested.filter((url) => url.includes("pixel"))).toEqual([]);
});

test("a draft survives a reload, and a send whose answer is lost posts once", async ({
  page,
  yard,
  expectedErrors,
}) => {
  expectedErrors.push(/ERR_FAILED/);
  await openScript(page, yard, "true");
  await composer(page).pressSequentially("echo a");
  await composer(page).press("Shift+Enter");
  await composer(page).pressSequentially("echo b");
  await composer(page).dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await page.reload();
  await expect(composer(page)).toHaveValue("echo a\necho b");
  await expect(page.getByRole("article")).toHaveCount(1);

  await page.route("**/messages", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await composer(page).press("Enter");
  await expect(page.getByRole("alert")).toContainText("The yard did not answer.");
  await expect(composer(page)).toHaveValue("echo a\necho b");
  await composer(page).press("Enter");
  await expect(composer(page)).toBeEmpty();
  await say(page, "echo c");
  await expect.poll(() => outputLines(page)).toEqual(["a", "b", "c"]);
});
