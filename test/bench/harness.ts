import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mustRun, startProcess, tempFolder } from "../support/process.ts";
import { ROOT } from "../support/product.ts";

const PEERS = join(ROOT, ".cache", "peers");

/** A size, or a tenth of it with BENCH_SMALL=1, which only shows that a scenario runs. */
export function scaled(size) {
  return process.env.BENCH_SMALL ? size / 10 : size;
}

/** Installs a PyPI peer into the ignored folder, and gives the folder of its programs. */
export function pypiPeer(name, ...specs) {
  const folder = join(PEERS, name);
  if (!existsSync(join(folder, "installed"))) {
    mustRun(["python3", "-m", "venv", folder]);
    mustRun([join(folder, "bin/pip"), "install", "-q", ...specs]);
    writeFileSync(join(folder, "installed"), "");
  }
  return join(folder, "bin");
}

/** Installs an npm peer into the ignored folder, and gives its node_modules. */
export function npmPeer(name, ...specs) {
  const folder = join(PEERS, name);
  if (!existsSync(join(folder, "node_modules"))) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "package.json"), "{}");
    mustRun(["npm", "install", "--silent", ...specs], { cwd: folder });
  }
  return join(folder, "node_modules");
}

/** Memory of a process in MB, from Linux's /proc: `VmHWM` is the peak and `VmRSS` the present. */
export function memoryMb(pid, field = "VmHWM") {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}

/** Starts any stdio MCP server and shakes hands. The client is bare JSON-RPC, so that it is never the slower side. */
export async function launch(command, env = {}) {
  const own = { ...process.env, XDG_STATE_HOME: tempFolder("state"), ...env };
  const child = startProcess(command, { stdin: "pipe", stdout: "pipe", env: own });
  const waiting = new Map();
  let lastId = 0;
  let unsent = "";
  function send(message) {
    if (unsent === "") {
      process.nextTick(() => {
        child.stdin.write(unsent);
        child.stdin.flush();
        unsent = "";
      });
    }
    unsent += `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
  }
  function request(method, params) {
    return new Promise((resolve, reject) => {
      waiting.set(++lastId, { resolve, reject });
      send({ id: lastId, method, params });
    });
  }
  (async () => {
    const decoder = new TextDecoder();
    let rest = "";
    for await (const chunk of child.stdout) {
      const lines = decoder.decode(chunk, { stream: true }).split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines) {
        const message = line.startsWith("{") ? JSON.parse(line) : {};
        const waiter = message.method ? undefined : waiting.get(message.id);
        if (waiter) waiting.delete(message.id);
        if (message.error) waiter?.reject(new Error(message.error.message));
        else waiter?.resolve(message.result);
      }
    }
    for (const waiter of waiting.values()) waiter.reject(new Error(`${command[0]} ended`));
  })();

  await request("initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "bench", version: "1" },
  });
  send({ method: "notifications/initialized" });
  /** The text of a tool's result. An error result throws, so that no failure is ever timed as a success. */
  async function text(name, args = {}, expectedCode = undefined) {
    const result = await request("tools/call", { name, arguments: args });
    const joined = result.content.map((block) => block.text).join("\n");
    if (result.isError && !joined.includes(`"code":"${expectedCode}"`)) throw new Error(`${name}: ${joined}`);
    return joined;
  }
  return {
    pid: child.pid,
    request,
    text,
    call: async (name, args) => JSON.parse(await text(name, args)),
    peakMb: () => memoryMb(child.pid),
    async close() {
      child.kill("SIGKILL");
      await child.exited;
    },
  };
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/** Milliseconds that `work` takes. */
export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Calls a second, with `inFlight` calls always open, for `seconds`. */
export async function callsPerSecond(call, inFlight = 50, seconds = 2) {
  const end = performance.now() + seconds * 1000;
  let calls = 0;
  const worker = async () => {
    while (performance.now() < end) await call(calls++);
  };
  const elapsed = await timed(() => Promise.all(Array.from({ length: inFlight }, worker)));
  return (calls / elapsed) * 1000;
}

/** Prints rows of like objects as a Markdown table. */
export function printTable(title, rows) {
  const cell = (value) =>
    typeof value === "number"
      ? value.toLocaleString("en-US", {
          maximumSignificantDigits: value < 1000 ? 3 : 6,
          maximumFractionDigits: value < 100 ? 2 : 0,
          roundingPriority: "lessPrecision",
        })
      : String(value ?? "");
  const columns = Object.keys(rows[0]);
  const lines = [columns, columns.map(() => "---"), ...rows.map((row) => columns.map((column) => cell(row[column])))];
  console.log(`\n### ${title}\n\n${lines.map((line) => `| ${line.join(" | ")} |`).join("\n")}`);
}
