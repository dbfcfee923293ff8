// An application on Bull or BullMQ. See ../apps.ts for its commands. LIBRARY is the package's folder.
const [action, name, given] = process.argv.slice(2);
const { LIBRARY, PORT, PREFIX, CLUSTER } = process.env;
const library = require(LIBRARY);
const { Cluster, Redis } = require("ioredis");

const address = { host: "127.0.0.1", port: Number(PORT) };
const redis = CLUSTER ? new Cluster([address]) : new Redis(address);
const isBull = !library.Worker;
const options = {
  ...(PREFIX && { prefix: PREFIX }),
  ...(isBull ? { redis: address } : { connection: CLUSTER ? redis : address }),
};
const queue = isBull ? new library(name, options) : new library.Queue(name, options);
const OPTIONS = { later: { delay: 3_600_000 }, urgent: { priority: 1 } };

async function perform({ data: { n, outcome } }) {
  await redis.hincrby(`runs:${name}`, n, 1);
  if (await redis.exists(`fixed:${name}`)) return;
  if (outcome === "hang") await new Promise(() => {});
  if (outcome === "smtp") throw new Error(`SMTP timeout after ${3000 + n} ms for u${n}@example.com`);
  if (outcome === "template" || outcome === "urgent") throw new Error(process.env.TEMPLATE_ERROR);
}

async function main() {
  if (action === "work") {
    if (isBull) return queue.process(2, perform);
    return new library.Worker(name, perform, { ...options, concurrency: 2 });
  }
  if (action === "add") {
    const jobs = JSON.parse(given).map(([n, outcome]) => ({ data: { n, outcome }, opts: OPTIONS[outcome] ?? {} }));
    await queue.addBulk(isBull ? jobs : jobs.map((job) => ({ name: "send", ...job })));
  }
  if (action === "pause") await queue.pause();
  if (action === "counts") {
    const { waiting, paused = 0, active, delayed, completed, failed } = await queue.getJobCounts();
    const counts = { waiting: waiting + paused, active, delayed, completed, failed };
    console.log(JSON.stringify({ counts, paused: await queue.isPaused() }));
  }
  process.exit(0);
}
main();
