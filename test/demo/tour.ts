// Builds the binary, starts a Redis with a small shop's data, and leads a tour through a real MCP client.
import { join } from "node:path";
import { compile, ROOT } from "../../build/compile.ts";
import { tempFolder } from "../support/process.ts";
import { connect } from "../support/product.ts";
import { startRedis } from "../support/redis.ts";
import { loadShop } from "./shop.ts";

const binary = join(ROOT, "dist", "mcp-redis");
console.log("Building dist/mcp-redis and starting a Redis of its own...");
await compile(binary);
const redis = await startRedis();
await loadShop(redis.client);
const flags = [...redis.flags, "--state-dir", tempFolder("demo")];
const start = () => connect(flags, { command: [binary] });
let server = await start();

function ask(question) {
  console.log(`\n${question}`);
}

/** Prints a call, and the lines that `tell` makes of its result. The tour stops at any outcome but the expected one. */
async function step(tool, args, tell, code = undefined) {
  const result = await server.call(tool, args);
  if (result.code !== code) throw new Error(`${tool} answered ${JSON.stringify(result)}`);
  console.log(`  > ${tool} ${JSON.stringify(args)}`);
  for (const line of [tell(result)].flat()) console.log(`    ${line}`);
  return result;
}

const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(2)} MB`;
const findingsOf = ({ findings }) => findings.slice(0, 3).map(({ severity, summary }) => `${severity}: ${summary}`);
const storedValue = ({ exists, value }) =>
  exists ? (typeof value === "string" ? value : JSON.stringify(value)) : "no such key";

ask("Is Redis up?");
await step("redis_health", {}, ({ ping, version, target }) => `${ping} from version ${version} at ${target}`);

ask("Why is memory growing?");
await step("redis_analyze_keyspace", {}, ({ patterns }) =>
  patterns
    .slice(0, 4)
    .map(
      ({ pattern, keys, bytes, no_ttl_keys }) =>
        `${pattern.padEnd(18)} ${megabytes(bytes).padStart(9)}  keys: ${keys}, without a TTL: ${no_ttl_keys}`,
    ),
);

ask("Give that cache a TTL of an hour.");
const expire = { action: "expire", pattern: "cache:page:*", ttl_seconds: 3_600 };
const { confirmation_token } = await step(
  "redis_bulk",
  expire,
  ({ preview }) => `Preview: ${preview.count} keys, ${megabytes(preview.bytes)}. Nothing changed.`,
  "confirmation_required",
);
await step("redis_bulk", { ...expire, confirmation_token }, (job) => `${job.done} keys done; undo_id ${job.undo_id}`);

ask("How many customers are on each plan?");
await step("redis_find", { pattern: "user:*", group_by: "/plan" }, ({ groups }) =>
  groups.map(({ value, count }) => `${value}: ${count}`),
);

ask("Why are orders not billed?");
await step("redis_inspect_queue", { key: "orders" }, findingsOf);

ask("Restock teapot 7. The rest of its JSON stays as it is.");
await step(
  "redis_set_json",
  { key: "product:7", path: "/stock", value: "25" },
  ({ undo_id }) => `written; undo_id ${undo_id}`,
);
await step("redis_get_value", { key: "product:7" }, storedValue);

ask("Delete user 42... no, that was the wrong one.");
const { undo_id } = await step(
  "redis_delete_key",
  { key: "user:42" },
  (result) => `deleted; undo_id ${result.undo_id}`,
);
await server.close();
server = await start();
console.log("  (The MCP server is stopped and started again.)");
await step("redis_undo", { undo_id }, ({ restored }) => `${restored} key restored`);
await step("redis_get_value", { key: "user:42" }, storedValue);

ask("Wipe everything.");
await step("redis_execute", { command: "FLUSHALL" }, ({ error }) => error, "refused");
const tellPreview = ({ error, preview }) => [
  error,
  `The first page would take ${preview.count} keys, such as ${preview.sample_keys[0]}.`,
];
await step("redis_delete_by_pattern", { pattern: "*" }, tellPreview, "confirmation_required");
await server.close();

if (process.argv.includes("--keep")) {
  const entry = { mcpServers: { redis: { command: binary, args: flags } } };
  console.log(
    `\nThe shop's Redis stays up until you press Ctrl+C. Give your MCP client this entry:\n${JSON.stringify(entry, null, 2)}`,
  );
  setInterval(() => {}, 60_000);
} else {
  console.log("\nRun `bun run demo --keep` to try this Redis from your own MCP client.");
  await redis.stop();
}
