import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";
import createClient from "openapi-fetch";
import type { paths } from "../src/api/schema.gen";

const BINARY = resolve(process.env.YARDARM_BIN ?? "../target/debug/yardarm");

/** A demo server in a scratch folder, which can find neither this computer's agents nor its variables. */
export class Yard {
  readonly folder = mkdtempSync(join(tmpdir(), "yardarm-"));
  url = "";
  signInLink = "";
  log = "";
  private server?: ChildProcess;

  constructor(private readonly variables: Record<string, string>) {
    mkdirSync(join(this.folder, "home"));
  }

  /** Starting again takes the same port. */
  async start() {
    const env = {
      PATH: "/usr/local/bin:/usr/bin:/bin",
      HOME: join(this.folder, "home"),
      CLAUDE_BIN: "/nonexistent/claude",
      YARDARM_DATA_DIR: join(this.folder, "data"),
      ...this.variables,
    };
    const port = this.url ? new URL(this.url).port : "0";
    const server = spawn(BINARY, ["demo", "--json", "--host", "127.0.0.1", "--port", port], { env, cwd: this.folder });
    await once(server, "spawn");
    this.server = server;
    server.stderr.on("data", (chunk) => {
      this.log += chunk;
    });
    const { value: line } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    const started = JSON.parse(line ?? "{}");
    if (!started.url) throw new Error(`The server did not start: ${line}\n${this.log}`);
    this.url = started.url;
    this.signInLink = started.sign_in;
  }

  async kill(signal: NodeJS.Signals) {
    const server = this.server;
    this.server = undefined;
    if (server?.kill(signal)) await once(server, "exit");
  }

  get api() {
    const token = readFileSync(join(this.folder, "data", "owner.token"), "utf8").trim();
    const client = createClient<paths>({ baseUrl: this.url, headers: { authorization: `Bearer ${token}` } });
    client.use({
      onResponse: async ({ response }) => {
        if (!response.ok) throw new Error(await response.text());
      },
    });
    return client;
  }

  async createProject(name: string) {
    await this.api.POST("/api/projects", { body: { name } });
  }

  /** Returns the URL of the task's chat. */
  async runScript(project: string, title: string, prompt: string) {
    const { data } = await this.api.POST("/api/tasks", { body: { project, title, prompt, agent: "shell" } });
    return `${this.url}/tasks/${data?.id}`;
  }

  /** A line of shell that holds a script until the test calls `release`. */
  hold(gate: string) {
    return `while [ -d '${this.folder}' ] && [ ! -e '${join(this.folder, gate)}' ]; do sleep 0.05; done`;
  }

  release(gate: string) {
    writeFileSync(join(this.folder, gate), "");
  }

  /** Agents outlive their server, so they are stopped first. */
  async dispose() {
    try {
      if (this.url && !this.server) await this.start();
      if (this.server) await this.stopAgents();
    } finally {
      await this.kill("SIGTERM");
      rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    }
  }

  private async stopAgents() {
    await this.api.POST("/api/yard/stop");
    const statuses = async () => {
      const [yard, managers] = await Promise.all([this.api.GET("/api/yard"), this.api.GET("/api/chats")]);
      return [...Object.keys(yard.data?.tasks ?? {}), ...(managers.data ?? []).map((chat) => chat.status)].join();
    };
    await expect.poll(statuses).not.toMatch(/starting|working/);
  }
}
