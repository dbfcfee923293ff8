// `bun run order` writes build/launch.order again, from one launch and one read. Run it before a release.
import { chmodSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { compile, LAUNCH_ORDER } from "../../build/compile.ts";
import { tempFolder, until } from "../support/process.ts";
import { startRedis } from "../support/redis.ts";
import { launch } from "./harness.ts";

const binary = join(tempFolder("binary"), "mcp-redis");
await compile(binary, { recordsOrder: true });
const redis = await startRedis();
await redis.client.set("key", "value ".repeat(20));
rmSync(LAUNCH_ORDER);
const server = await launch([binary, ...redis.flags], { BUN_AOT_ORDER_OUT: LAUNCH_ORDER });
await server.request("tools/list");
await server.call("redis_get_value", { key: "key" });
process.kill(server.pid, "SIGTERM");
await until(() => !existsSync(`/proc/${server.pid}`), "the server to end");
chmodSync(LAUNCH_ORDER, 0o644);
await redis.stop();
