import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { Failure, invalid } from "../../../core/failure.ts";
import { MB } from "../../../core/format.ts";
import type { Reply } from "../../../core/tool.ts";
import type { RedisCall } from "../dialect.ts";
import { pagesOf, requireUnchanged, startKeyspaceScan, totalKeysOf } from "../read/keyspace-scan.ts";
import { show } from "../replies.ts";
import { createRepeatFilter } from "./done-keys.ts";
import { footerLine, headerLine, isExportFile } from "./portable/export-file.ts";
import { readKeys } from "./portable/read-keys.ts";

const MAX_LISTED = 20;

async function requireReplaceable(path: string): Promise<void> {
  if (!existsSync(path) || (statSync(path).isFile() && (await isExportFile(path)))) return;
  throw invalid(`${path} exists, and is no earlier export. Nothing was written.`, "Give another file name.");
}

async function writeKeys(call: RedisCall, pattern: string, file: number): Promise<Reply> {
  const scan = await startKeyspaceScan(call, pattern);
  const isFirstSight = createRepeatFilter();
  const faults: Reply[] = [];
  let [keys, faulty] = [0, 0];
  let lines = headerLine({ time: new Date().toISOString(), pattern });
  for await (const page of pagesOf(
    call,
    scan,
    () => true,
    async (names) => names.filter(isFirstSight),
  )) {
    for await (const group of readKeys(call, page)) {
      for (const read of group) {
        for await (const piece of read.pieces) {
          lines += `${JSON.stringify(piece)}\n`;
          if (!piece.more) keys++;
          if (lines.length < MB) continue;
          writeFileSync(file, lines);
          lines = "";
        }
        if (read.fault && ++faulty <= MAX_LISTED) faults.push({ key: show(read.key), reason: read.fault });
      }
      call.progress(keys, scan.match === "*" ? totalKeysOf(scan) : undefined);
      if (call.signal.aborted) break;
    }
  }
  if (call.signal.aborted) throw new Failure("timeout", "The export was stopped, and no file was written.");
  await requireUnchanged(call, scan).catch(() => {
    throw new Failure(
      "conflict",
      "A server restarted or keys moved during the export, so it could lack some.",
      "Run it again.",
    );
  });
  writeFileSync(file, lines + footerLine(keys));
  fsyncSync(file);
  return { keys, incomplete: faulty || undefined, incomplete_keys: faulty > 0 ? faults : undefined };
}

/** The file appears whole or not at all, so an export that fails leaves the earlier one as it was. */
export async function exportKeys(call: RedisCall, pattern: string, path: string): Promise<Reply> {
  await requireReplaceable(path);
  const unfinished = `${path}.${crypto.randomUUID().slice(0, 8)}.part`;
  let file: number | undefined;
  try {
    file = openSync(unfinished, "wx", 0o600);
    const totals = await writeKeys(call, pattern, file);
    renameSync(unfinished, path);
    return { file: path, ...totals, bytes: statSync(path).size };
  } catch (error) {
    if (error instanceof Error && "syscall" in error)
      throw new Failure("unavailable", `Cannot write ${path}: ${error.message}`);
    throw error;
  } finally {
    if (file !== undefined) closeSync(file);
    rmSync(unfinished, { force: true });
  }
}
