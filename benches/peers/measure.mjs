// How every peer is measured. One process is both its client and its worker.
import { spawn } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

export const { CACHE, TUNE } = process.env;
const [N, LOAD_S, HOLD_MS] = ["N", "LOAD_S", "HOLD_MS"].map((k) => Number(process.env[k]));
export const CAP = 64; // tasks running at once
const WINDOW = Number(TUNE.match(/window=(\d+)/)?.[1] ?? 256); // tasks submitted and not yet finished
export const require = createRequire(`${CACHE}/`);
const now = () => performance.now();
const round = (x) => Math.round(x * 1000) / 1000;
const cpuMs = (pid) => {
  const f = fs.readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(f[11]) + Number(f[12])) * 10;
};
const rssMb = (pid) => round(fs.readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s+(\d+)/)[1] / 1024);
export async function retry(f) {
  for (const end = now() + 15000; ; await sleep(5)) {
    try {
      return await f();
    } catch (e) {
      if (now() > end) throw e;
    }
  }
}

let startedAt = 0,
  running = 0,
  peak = 0,
  submitted = 0;
/** A new id for each task submitted. */
export const nextId = () => `t${submitted++}`;

export async function work() {
  startedAt = now();
  peak = Math.max(peak, ++running);
  if (HOLD_MS) await sleep(HOLD_MS);
  running--;
}

// `lifecycle` submits one task and resolves once the peer has acknowledged its completion.
export async function measure({ peer, version, durability, pid, t0, lifecycle, countCompleted }) {
  const batch = async (n, seconds) => {
    let done = 0;
    const end = now() + seconds * 1000;
    await Promise.all(
      Array.from({ length: WINDOW }, async () => {
        while (n-- > 0 && now() < end) {
          await lifecycle();
          done++;
        }
      }),
    );
    return done;
  };
  await lifecycle();
  const start_s = (now() - t0) / 1000;
  await sleep(1000);
  const idle0 = cpuMs(pid);
  await sleep(2000);
  const idleCpu = (cpuMs(pid) - idle0) / 2,
    idleRss = rssMb(pid),
    driverRss = rssMb(process.pid);

  await batch(1000, 3); // warm-up
  await sleep(500);
  const lat = [];
  for (const end = now() + 8000; lat.length < 300 && now() < end; await sleep(5 + Math.random() * 10)) {
    const t = now();
    await lifecycle();
    lat.push(startedAt - t);
  }
  lat.sort((a, b) => a - b);
  const pct = (p) => round(lat[Math.ceil(p * lat.length) - 1]);

  const [s0, d0, t1] = [cpuMs(pid), cpuMs(process.pid), now()];
  const n = await batch(N, LOAD_S);
  const [wall, server, driver] = [(now() - t1) / 1000, cpuMs(pid) - s0, cpuMs(process.pid) - d0];
  const loadedRss = rssMb(pid),
    stored = await countCompleted();
  if (stored !== submitted) throw new Error(`${submitted} submitted, ${stored} stored as completed`);
  if (peak > CAP) throw new Error(`cap exceeded: ${peak} running at once`);
  console.error(
    JSON.stringify({
      n,
      wall_s: round(wall),
      server_cpu_ms: round(server / n),
      driver_cpu_ms: round(driver / n),
      latency_samples: lat.length,
      idle_cpu_ms_per_s: idleCpu,
      driver_rss_mb: driverRss,
      loaded_rss_mb: loadedRss,
      peak_running: peak,
      stored,
      loadavg: Number(fs.readFileSync("/proc/loadavg", "utf8").split(" ")[0]),
    }),
  );
  console.log(
    JSON.stringify({
      peer,
      version,
      durability,
      lifecycles_per_s: round(n / wall),
      cpu_ms_per_lifecycle: round((server + driver) / n),
      submit_to_start_ms_p50: pct(0.5),
      submit_to_start_ms_p99: pct(0.99),
      idle_rss_mb: idleRss,
      start_s: round(start_s),
    }),
  );
}

// Starts the server, runs `body`, then stops the server by its pid. Its data is scratch.
export async function withServer(command, args, env, body) {
  const log = fs.openSync("server.log", "w"),
    t0 = now();
  const server = spawn(command, args, { env: { ...process.env, ...env }, stdio: ["ignore", log, log] });
  const exited = new Promise((resolve) => server.on("close", resolve));
  process.on("exit", () => server.kill("SIGKILL"));
  process.on("SIGTERM", () => process.exit(1));
  try {
    await body(server.pid, t0);
  } catch (e) {
    console.error(e, fs.readFileSync("server.log", "utf8").slice(-2000));
    process.exitCode = 1;
  }
  console.error = () => {}; // clients complain when the server goes away
  server.kill("SIGKILL");
  await exited;
  process.exit();
}
