import { test as base, expect, type Page } from "@playwright/test";
import { Yard } from "./yard";

type Fixtures = {
  variables: Record<string, string>;
  yard: Yard;
  /** Any console error fails a test. Chromium logs each refused request, so a test lists those it causes. */
  expectedErrors: RegExp[];
};

export const test = base.extend<Fixtures>({
  variables: [{}, { option: true }],
  yard: async ({ variables, context }, use, info) => {
    const yard = new Yard({ YARDARM_LOCAL_SLOTS: "4", ...variables });
    try {
      await yard.start();
      await use(yard);
    } finally {
      context.removeAllListeners("console");
      await yard.dispose();
      if (info.status !== info.expectedStatus) await info.attach("server log", { body: yard.log });
    }
  },
  expectedErrors: [
    async ({ context }, use) => {
      const errors: string[] = [];
      const expected: RegExp[] = [];
      context.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      context.on("weberror", (error) => errors.push(String(error.error())));
      // Errors such as a ResizeObserver loop reach the console without being thrown.
      await context.addInitScript(() => addEventListener("error", (event) => console.error(event.message)));
      await use(expected);
      expect(errors.filter((error) => !expected.some((pattern) => pattern.test(error)))).toEqual([]);
    },
    { auto: true },
  ],
});

export const tree = (page: Page) => page.getByRole("navigation", { name: "Chats" });
export const transcript = (page: Page) => page.getByRole("log");
export const status = (page: Page) => page.getByRole("status", { name: "Status" });
export const composer = (page: Page) => page.getByRole("textbox", { name: "Message" });
export const button = (within: Pick<Page, "getByRole">, name: string) =>
  within.getByRole("button", { name, exact: true });

export async function say(page: Page, text: string) {
  await composer(page).fill(text);
  await composer(page).press("Enter");
  await expect(composer(page)).toBeEmpty();
}

/** Signs in, and opens a new shell task's chat. */
export async function openScript(page: Page, yard: Yard, script: string) {
  await yard.createProject("tools");
  await page.goto(yard.signInLink);
  await page.goto(await yard.runScript("tools", "Script", script));
}

/** The lines of output that are rendered now. */
export const outputLines = async (page: Page) =>
  (await transcript(page).locator(".output").allTextContents()).join("").split("\n").filter(Boolean);
