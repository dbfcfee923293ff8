// What undo costs: the latency of a write beside a read, and memory as the records pile up.
import { range } from "../../support/paging.ts";
import { startRedis } from "../../support/redis.ts";
import { launch, median, memoryMb, printTable, scaled, timed } from "../harness.ts";

const STAGE = scaled(20_000);

export async function run(binary) {
  const redis = await startRedis();
  const server = await launch([binary, ...redis.flags]);
  async function write(key, value) {
    if (!(await server.call("redis_set_string", { key, value })).undo_id) throw new Error("A write had no undo.");
  }

  const [reads, writes] = [[], []];
  for (const round of range(scaled(10_000))) {
    writes.push(await timed(() => write("small", `value ${round}`)));
    reads.push(await timed(() => server.call("redis_get_value", { key: "small" })));
  }
  const [read, written] = [median(reads), median(writes)];
  printTable("One call at a time (medians of 10,000)", [
    { "Read, ms": read, "Undoable write, ms": written, Ratio: written / read },
  ]);

  // Random text does not compress, so each record takes about 2 KB.
  const rows = [];
  for (const stage of range(process.env.BENCH_SMALL ? 1 : 8)) {
    const worker = async (index) => {
      for (const _ of range(STAGE / 8))
        await write(`key:${index}`, crypto.getRandomValues(Buffer.alloc(750)).toString("base64"));
    };
    const elapsed = await timed(() => Promise.all(range(8, worker)));
    rows.push({
      Writes: (stage + 1) * STAGE,
      "Writes/s": (1000 * STAGE) / elapsed,
      "Memory, MB": memoryMb(server.pid, "VmRSS"),
    });
  }
  printTable("Overwriting strings of 1,000 bytes, 8 in flight", rows);
  await Promise.all([server.close(), redis.stop()]);
}
