import { join, resolve } from "node:path";
import { PATCHES, patching } from "./patches.ts";

export const ROOT = join(import.meta.dir, "..");

/**
 * Compiling to machine code halves the launch time and the work of a call. It is experimental in Bun and cannot
 * cross-compile, so it is used only for the one binary that the whole test suite runs on.
 */
const TESTED_TARGET = "bun-linux-x64";

/** The code that a launch runs, so that it lies together in the binary. A stale file only makes the gain smaller. */
export const LAUNCH_ORDER = join(ROOT, "build/launch.order");

/** Parts of Bun that nothing here calls, though the compiler cannot prove it. */
const UNUSED =
  `archive bun-info bundler color cron diff ffi fs-router html-rewriter http2 http3 image inspector json5 macros
  markdown module-graph native-addons native-code node-vm password plugin profiler redis s3 secrets shadow-realm shell
  source-maps sql temporal terminal test toml udp websocket webview worker xml yaml`.split(/\s+/);
const MACHINE_CODE = {
  aot: true,
  functionSource: false,
  // A small heap is collected often, which costs these short-lived calls nothing.
  execArgv: ["--smol"],
  // Without a JIT, the parsers that zod would generate are slower than its own.
  disallowCodeGenerationFromStrings: true,
};

function hostTarget(): string {
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const isMusl = process.platform === "linux" && !header.glibcVersionRuntime;
  return `bun-${process.platform}-${process.arch}${isMusl ? "-musl" : ""}`;
}

type BuildOptions = {
  /** Another system than the host, such as `bun-linux-arm64`. Bun downloads its runtime once. */
  target?: Bun.Build.CompileTarget;
  /** Bytecode, as on every other target. It builds in seconds. */
  isQuick?: boolean;
  /** The binary writes a new launch order when it runs. */
  recordsOrder?: boolean;
};

/** Compiles the standalone binary. Gives the paths of the files that went into it. */
export async function compile(
  outfile: string,
  { target, isQuick, recordsOrder }: BuildOptions = {},
): Promise<string[]> {
  const isMachineCode = !isQuick && hostTarget() === TESTED_TARGET && (target ?? TESTED_TARGET) === TESTED_TARGET;
  const order = recordsOrder ? { aotRecordOrder: true } : { aotOrder: [LAUNCH_ORDER] };
  const executable = {
    outfile,
    ...(isMachineCode ? { ...MACHINE_CODE, ...order } : target && { target }),
    trim: { remove: UNUSED, locales: ["en-US"] },
    // Clients start servers inside arbitrary projects, whose .env and bunfig.toml must have no effect.
    autoloadDotenv: false,
    autoloadBunfig: false,
  };
  const { metafile } = await Bun.build({
    entrypoints: [join(ROOT, "src/main.ts")],
    target: "bun",
    format: "esm",
    // Without splitting, an engine that is off would still slow every start.
    splitting: true,
    bytecode: !isMachineCode,
    minify: true,
    metafile: true,
    loader: { ".wasm": "file" },
    plugins: [patching(PATCHES)],
    compile: executable,
  });
  return Object.keys(metafile?.inputs ?? {}).map((path) => resolve(path));
}
