// Builds the binary, then runs the tests against it. Files named *.full.test.ts need more servers and programs,
// and run only with --all; --full also runs every seeded count in full. Any other argument picks the files whose path
// contains it, and without --all runs them against a quick build.
import { join } from "node:path";
import { compile, ROOT } from "../build/compile.ts";
import { redisProgram } from "./support/install.ts";
import { tempFolder } from "./support/process.ts";

const args = process.argv.slice(2);
const filters = args.filter((arg) => arg !== "--all" && arg !== "--full");
const isAll = args.includes("--all");
const files = [...new Bun.Glob("test/**/*.test.ts").scanSync(ROOT)]
  .filter((file) => isAll || filters.length > 0 || !file.endsWith(".full.test.ts"))
  .filter((file) => filters.length === 0 || filters.some((filter) => file.includes(filter)))
  .sort();
if (files.length === 0) throw new Error("No test file matches.");

// Alone in its folder, the binary can lean on nothing in the checkout.
const binary = join(tempFolder("binary"), "mcp-redis");
await compile(binary, { isQuick: filters.length > 0 && !isAll });
// A full test may first have to install its server.
const timeout = files.some((file) => file.endsWith(".full.test.ts")) ? "400000" : "120000";
const tests = Bun.spawn([process.execPath, "test", "--timeout", timeout, ...files.map((file) => `./${file}`)], {
  cwd: ROOT,
  env: {
    ...process.env,
    MCP_REDIS_BINARY: binary,
    TEST_REDIS_SERVER: redisProgram(),
    ...(args.includes("--full") && { TEST_FULL: "1" }),
  },
  stdio: ["ignore", "inherit", "inherit"],
});
process.exit(await tests.exited);
