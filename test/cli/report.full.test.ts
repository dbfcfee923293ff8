import { expect, test } from "bun:test";
import { join } from "node:path";
import { ageHistory, fill, fillShop, forgetSetUp, stuckStream } from "../engines/redis/diagnosis/support.ts";
import { aptInstall } from "../support/install.ts";
import { mustRun, tempFolder } from "../support/process.ts";
import { runProduct } from "../support/product.ts";
import { startRedis } from "../support/redis.ts";

const MARKUP = `"><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`;

function chromium(file, ...flags) {
  if (!Bun.which("chromium")) aptInstall("chromium");
  const quiet =
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
  const asRoot = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
  return mustRun([
    "chromium",
    ...quiet.split(" "),
    ...asRoot,
    `--user-data-dir=${tempFolder()}`,
    ...flags,
    `file://${file}`,
  ]);
}

/** A daily report while one pattern leaks. The runs are real, and their dates are moved back. */
async function reportAfterAWeek(client, args) {
  const folder = tempFolder("state");
  for (let day = 0; day < 7; day++) {
    await fill(client, 1_500 * day, `r('SET', 'export:${day}' .. i, string.rep('e', 1500))`);
    await forgetSetUp(client);
    await runProduct(["report", ...args, "--state-dir", folder]);
    ageHistory(folder, 24);
  }
}

/** REPORT_SCREENSHOT=docs/report.png also saves the picture that the docs show. */
test("Chromium shows a treemap whose areas are the patterns' shares, and key names as text", async () => {
  const { client, flags, stop } = await startRedis({ config: ["maxmemory 256mb", "maxmemory-policy volatile-lru"] });
  const file = join(tempFolder(), "report.html");
  await fillShop(client, process.env.REPORT_SCREENSHOT ? 1 : 0.05);
  await fill(client, 150_000, "r('ZADD', 'leaderboard', i, 'player:' .. i)");
  await stuckStream(client);
  await forgetSetUp(client);
  if (process.env.REPORT_SCREENSHOT) {
    await reportAfterAWeek(client, [file, ...flags]);
    chromium(file, "--window-size=1148,1010", "--hide-scrollbars", `--screenshot=${process.env.REPORT_SCREENSHOT}`);
  }

  await client.set(MARKUP, "x".repeat(6_000_000));
  await client.xgroup("CREATE", "orders", MARKUP, "0");
  expect((await runProduct(["report", file, ...flags])).code).toBe(0);
  await stop();
  const elements = [];
  const dom = chromium(file, "--dump-dom");
  const collect = (element) => void elements.push({ tag: element.tagName, ...Object.fromEntries(element.attributes) });
  new HTMLRewriter().on("*", { element: collect }).transform(dom);
  expect(elements.filter((each) => ["img", "script"].includes(each.tag) || "onerror" in each)).toEqual([]);
  expect(dom).toContain(`<code>${MARKUP.replaceAll("<", "&lt;").replaceAll(">", "&gt;")}</code>`);
  expect(dom).toContain("<title>Redis at 127.0.0.1:");

  const tiles = elements.filter((each) => each.class?.startsWith("tile"));
  const areaOf = ({ style }) => (/width:([\d.]+)/.exec(style)[1] * /height:([\d.]+)/.exec(style)[1]) / 10_000;
  const tileOf = (start) => tiles.find(({ title }) => title.startsWith(start));
  expect(tiles.reduce((sum, tile) => sum + areaOf(tile), 0)).toBeCloseTo(1, 2);
  expect(areaOf(tileOf("cache:product")) / areaOf(tileOf("session"))).toBeWithin(1.8, 2.8);
  expect(["cache:product", "cart", "session"].map((start) => tileOf(start).class)).toEqual([
    "tile lasts",
    "tile mixed",
    "tile expires",
  ]);
});
