import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { digest } from "../cache.ts";
import { type CatalogueStore, decodeRecord, encodeRecord } from "./record.ts";

const nothing = (): undefined => undefined;

/** One file for each server, replaced whole, so that several gateways and an indexer can share the folder. */
export function createFileStore(folder: string): CatalogueStore {
  const fileOf = (server: string): string => `${digest(server)}.index`;
  const pathOf = (server: string): string => join(folder, fileOf(server));
  return {
    stamps: (servers) =>
      Promise.all(
        servers.map((server) => stat(pathOf(server)).then(({ ino, mtimeMs }) => `${ino} ${mtimeMs}`, nothing)),
      ),
    load: (server) => readFile(pathOf(server)).then(decodeRecord, nothing),
    async save(server, record) {
      const partial = `${pathOf(server)}.${crypto.randomUUID()}`;
      await mkdir(folder, { recursive: true, mode: 0o700 });
      try {
        await writeFile(partial, encodeRecord(record), { mode: 0o600 });
        await rename(partial, pathOf(server));
      } finally {
        await rm(partial, { force: true });
      }
    },
    async keepOnly(servers) {
      const kept = new Set(servers.map(fileOf));
      for (const file of (await readdir(folder).catch(nothing)) ?? []) {
        if (file.endsWith(".index") && !kept.has(file)) await rm(join(folder, file), { force: true });
      }
    },
    close: nothing,
  };
}
