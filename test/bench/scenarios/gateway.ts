// Quality, speed and size of the gateway. TOOL_SEARCH_DATA names a folder of labelled sets, each a folder with
// tools.jsonl ({server, name, description, inputSchema}) and queries.jsonl ({query, relevant: ["server/name"]}).
// TOOL_SEARCH_MODELS lists the models to compare, and TOOL_SEARCH_SCALE=0 leaves out the run with 10,000 tools.
import { DEFAULT_MODEL } from "../../../src/config/tables/gateway.ts";
import { scripted, shareModels, site } from "../../gateway/fixtures.ts";
import { mustRun } from "../../support/process.ts";
import { launch, median, printTable, timed } from "../harness.ts";
import { mean, readSets } from "../labelled-sets.ts";

const LARGE = 10_000;

async function measure(binary, { name, tools, queries }, model) {
  const byServer = Object.entries(Object.groupBy(tools, (tool) => tool.server));
  const lists = byServer.map(([server, own]) => [server, own.map(({ server: _, ...tool }) => tool)]);
  const servers = Object.fromEntries(lists.map(([server, own]) => [server, scripted({ tools: own })]));
  const place = site(servers);
  shareModels(place);
  const flags = ["--servers", place.file, "--embedding-model", model, "--cache-dir", place.cache];
  const index = () => {
    const printed = mustRun([binary, "index", ...flags]);
    if (/FAILED/.test(printed) || (model !== "none" && /words only/.test(printed))) throw new Error(printed);
  };
  const indexMs = await timed(index);
  const starts = () => Object.values(servers).flatMap((server) => server.received("start")).length;
  const startsBefore = starts();

  let gateway = undefined as Awaited<ReturnType<typeof launch>>;
  const launchMs = await timed(async () => {
    gateway = await launch([binary, "gateway", ...flags]);
  });
  const firstMs = await timed(() => gateway.call("search_tools", { query: "read a file" }));
  const times = [];
  const shortTimes = [];
  const recalls = [];
  for (const { query, relevant } of queries) {
    const { tools: found } = await gateway.call("search_tools", { query, limit: 5 });
    recalls.push(mean(relevant.map((id) => Number(found.some((hit) => `${hit.server}/${hit.tool}` === id)))));
    times.push(await timed(() => gateway.text("search_tools", { query })));
    shortTimes.push(await timed(() => gateway.text("search_tools", { query: query.split(" ").slice(0, 8).join(" ") })));
  }
  const listBytes = Buffer.byteLength(JSON.stringify((await gateway.request("tools/list", {})).tools));
  const row = {
    Set: name,
    Model: model.split("/").at(-1),
    Tools: tools.length,
    "Recall@5": tools.length === LARGE ? "" : mean(recalls).toFixed(3),
    "8-word search ms": median(shortTimes),
    "Search ms": median(times),
    "p95 ms": times.toSorted((a, b) => a - b)[Math.floor(times.length * 0.95)],
    "Launch ms": launchMs,
    "First search ms": firstMs,
    "Peak MB": gateway.peakMb(),
    "Tool list %": (100 * listBytes) / Buffer.byteLength(JSON.stringify(lists.flatMap(([, own]) => own))),
    "Upstreams started": starts() - startsBefore,
    "Index s": indexMs / 1000,
  };
  await gateway.close();
  return row;
}

/** Copies of a set under new names, so that no two tools share a vector. */
function enlarged({ tools, queries }) {
  const copies = Array.from({ length: LARGE }, (_, at) => {
    const [tool, copy] = [tools[at % tools.length], Math.floor(at / tools.length)];
    return { ...tool, server: `server${Math.floor(at / 100)}`, name: `${tool.name}_${copy}_${at % 100}` };
  });
  return { name: "copies", tools: copies, queries };
}

export async function run(binary) {
  const folder = process.env.TOOL_SEARCH_DATA;
  if (!folder) throw new Error("Set TOOL_SEARCH_DATA to the folder of labelled sets. See docs/gateway.md.");
  const sets = readSets(folder);
  const models = (process.env.TOOL_SEARCH_MODELS ?? `${DEFAULT_MODEL},none`).split(",");
  const rows = [];
  for (const model of models) for (const set of sets) rows.push(await measure(binary, set, model));
  const largest = sets.toSorted((a, b) => b.tools.length - a.tools.length)[0];
  if (process.env.TOOL_SEARCH_SCALE !== "0") rows.push(await measure(binary, enlarged(largest), models[0]));
  printTable("Tool search", rows);
}
