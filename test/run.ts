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
const env = {
  ...process.env,
  MCP_REDIS_BINARY: binary,
  TEST_REDIS_SERVER: redisProgram(),
  ...(args.includes("--full") && { TEST_FULL: "1" }),
};

async function passes(some, ...options) {
  const command = [process.execPath, "test", ...options, ...some.map((file) => `./${file}`)];
  return (
    some.length === 0 ||
    (await Bun.spawn(command, { cwd: ROOT, env, stdio: ["ignore", "inherit", "inherit"] }).exited) === 0
  );
}

const { quick = [], full = [] } = Object.groupBy(files, (file) => (file.endsWith(".full.test.ts") ? "full" : "quick"));
// Quick tests mostly wait. A full test may first have to install its server, which two must not do at once.
const results = [await passes(quick, "--timeout=120000", "--parallel=3"), await passes(full, "--timeout=400000")];
process.exit(results.includes(false) ? 1 : 0);
