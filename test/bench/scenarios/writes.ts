// What undo costs: the latency of a write beside a read, and memory as the records pile up.
import { closeSync, fdatasyncSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { range } from "../../support/paging.ts";
import { tempFolder } from "../../support/process.ts";
import { startRedis } from "../../support/redis.ts";
import { launch, median, memoryMb, printTable, scaled, timed } from "../harness.ts";

const STAGE = scaled(40_000);

export async function run(binary) {
  const redis = await startRedis();
  const server = await launch([binary, ...redis.flags, "--state-dir", tempFolder("state")]);
  async function write(key, value) {
    if (!(await server.call("redis_set_string", { key, value })).undo_id) throw new Error("A write had no undo.");
  }

  const [reads, writes, flushes] = [[], [], []];
  // One page, appended and flushed on the disk that holds the records.
  const file = openSync(join(tempFolder("flush"), "file"), "w");
  const page = Buffer.alloc(4096, 1);
  for (const round of range(scaled(10_000))) {
    writes.push(await timed(() => write("small", `value ${round}`)));
    reads.push(await timed(() => server.call("redis_get_value", { key: "small" })));
    flushes.push(await timed(() => writeSync(file, page) && fdatasyncSync(file)));
  }
  closeSync(file);
  const [read, written, flush] = [reads, writes, flushes].map(median);
  printTable("One call at a time (medians)", [
    {
      "Read, ms": read,
      "Flush, ms": flush,
      "Undoable write, ms": written,
      "3 reads and a flush, ms": 3 * read + flush,
    },
  ]);

  // Random text does not compress, so each record takes about 2 KB.
  const rows = [];
  for (const stage of range(process.env.BENCH_SMALL ? 1 : 5)) {
    const worker = async (index) => {
      for (const _ of range(STAGE / 8))
        await write(`key:${index}`, crypto.getRandomValues(Buffer.alloc(750)).toString("base64"));
    };
    const elapsed = await timed(() => Promise.all(range(8, worker)));
    rows.push({
      Writes: (stage + 1) * STAGE,
      "Writes/s": (1000 * STAGE) / elapsed,
      "Memory, MB": memoryMb(server.pid, "VmRSS"),
      "Peak, MB": server.peakMb(),
    });
  }
  printTable("Overwriting strings of 1,000 bytes, 8 in flight", rows);
  await Promise.all([server.close(), redis.stop()]);
}
