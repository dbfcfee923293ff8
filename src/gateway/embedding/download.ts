import { createWriteStream, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { POOLING, WEIGHTS } from "./files.ts";

const STALL_MS = 120_000;

export type Progress = (task: string, unit: string, done: number, total: number) => void;

/** False if the model has no such file. */
async function downloadFile(url: string, path: string, progress: Progress): Promise<boolean> {
  const stalled = new AbortController();
  const timer = setTimeout(() => stalled.abort(new Error("the download stalled")), STALL_MS);
  try {
    const response = await fetch(url, { signal: stalled.signal });
    if (response.status === 404) return false;
    if (!response.ok) throw new Error(`HTTP ${response.status} for ${url}`);
    const total = Number(response.headers.get("content-length"));
    mkdirSync(dirname(path), { recursive: true });
    await pipeline(async function* () {
      let done = 0;
      for await (const chunk of response.body ?? []) {
        timer.refresh();
        done += chunk.length;
        if (total > 5e6) progress("Downloading the model", "megabyte", Math.round(done / 1e6), Math.round(total / 1e6));
        yield chunk;
      }
    }, createWriteStream(path));
    return true;
  } finally {
    clearTimeout(timer);
  }
}

/** `folder` appears only once it holds a whole model that `check` has accepted. */
export async function downloadModel(
  from: string,
  folder: string,
  check: (folder: string) => Promise<unknown>,
  progress: Progress,
): Promise<void> {
  mkdirSync(dirname(folder), { recursive: true });
  const partial = mkdtempSync(`${folder}.part-`);
  const discard = (): void => rmSync(partial, { recursive: true, force: true });
  process.once("exit", discard);
  try {
    const get = (file: string): Promise<boolean> =>
      downloadFile(`${from}/resolve/main/${file}`, join(partial, file), progress);
    if (!(await get("tokenizer.json"))) throw new Error(`${from} has no tokenizer.json`);
    await get(POOLING);
    for (const file of WEIGHTS) if (await get(file)) break;
    await check(partial);
    if (!existsSync(folder)) renameSync(partial, folder);
  } finally {
    process.off("exit", discard);
    discard();
  }
}
