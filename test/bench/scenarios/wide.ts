// Every tool through stdio, HTTP and `call`, at the usual size and at ten times that, beside the bare database call.
// WIDE_ENGINES picks the engines. A write that needs a token is timed with its preview.
import { bareSession, eventsOf, startHttp } from "../../mcp/http/support.ts";
import { tempFolder } from "../../support/process.ts";
import { runProduct } from "../../support/product.ts";
import { launch, median, printTable, timed } from "../harness.ts";
import { postgresCases } from "../wide/postgres.ts";
import { ravendbCases } from "../wide/ravendb.ts";
import { redisCases } from "../wide/redis.ts";

const ENGINES = { redis: redisCases, postgres: postgresCases, ravendb: ravendbCases };

/** At least three runs, and up to fifty within a third of a second. `before` is not timed, and may add arguments. */
async function medianMs({ before, args }, call, work) {
  const times = [];
  for (const end = performance.now() + 300; times.length < 3 || (times.length < 50 && performance.now() < end); ) {
    const more = await before?.(call);
    const given = { ...args, ...(more?.constructor === Object && more) };
    times.push(await timed(() => work(given)));
  }
  return median(times);
}

function requireOk(result) {
  if (!result.ok) throw new Error(JSON.stringify(result));
}

function timeCalls(each, call) {
  return medianMs(each, call, async (args) => {
    const first = await call(each.previewTool ?? each.tool, args);
    const { confirmationToken, confirmation_token } = first;
    const isOffer = each.previewTool || first.code === "confirmation_required";
    requireOk(isOffer ? await call(each.tool, { ...args, confirmationToken, confirmation_token }) : first);
  });
}

async function measure(binary, { flags, env: own, cases, stop }) {
  // The three share their state, so that `call` can undo what another of them wrote.
  const env = { XDG_STATE_HOME: tempFolder("state"), ...own };
  const stdio = await launch([binary, ...flags], env);
  const http = await startHttp(flags, { env, command: [binary] });
  const session = await bareSession(http.url);
  let id = 0;
  const parse = (result) => JSON.parse(result.content[0].text);
  const overStdio = async (name, args) => parse(await stdio.request("tools/call", { name, arguments: args }));
  async function overHttp(name, args) {
    const [{ result }] = await eventsOf(
      await session.post({ id: ++id, method: "tools/call", params: { name, arguments: args } }),
    );
    return parse(result);
  }
  const rows = [];
  for (const each of cases.filter(({ isOnlyCounted }) => !isOnlyCounted)) {
    const { tool, label, bare } = each;
    async function overCommandLine(args) {
      const { stdout } = await runProduct(["call", tool, "-", "--yes", ...flags], {
        env,
        command: [binary],
        stdin: JSON.stringify(args),
      });
      requireOk(JSON.parse(stdout));
    }
    rows.push({
      Tool: label ? `${tool} (${label})` : tool,
      Bare: bare && (await medianMs(each, undefined, bare)),
      stdio: await timeCalls(each, overStdio),
      HTTP: await timeCalls(each, overHttp),
      call: each.needsSession ? undefined : await medianMs(each, overStdio, overCommandLine),
    });
  }
  const covered = cases.flatMap(({ tool, previewTool }) => [tool, previewTool]);
  const untimed = (await stdio.request("tools/list")).tools
    .map(({ name }) => name)
    .filter((name) => !covered.includes(name));
  http.process.kill();
  await Promise.all([stdio.close(), stop()]);
  return { rows, untimed };
}

export async function run(binary) {
  for (const name of process.env.WIDE_ENGINES?.split(",") ?? Object.keys(ENGINES)) {
    const usual = await measure(binary, await ENGINES[name](1));
    const large = await measure(binary, await ENGINES[name](10));
    const tenfold = ({ Tool, ...times }) =>
      Object.fromEntries(Object.entries(times).map(([way, ms]) => [`${way} ×10`, ms]));
    const gapOf = (row) => row["stdio ×10"] - (row["Bare ×10"] ?? 0);
    const rows = usual.rows.map((row, at) => ({ ...row, ...tenfold(large.rows[at]) }));
    printTable(
      `${name}: milliseconds, the widest gap first`,
      rows.sort((a, b) => gapOf(b) - gapOf(a)),
    );
    console.log(`\nNot timed: ${usual.untimed.join(", ") || "none"}`);
  }
}
