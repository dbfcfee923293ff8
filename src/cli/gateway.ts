import type { Config } from "../config/load.ts";
import { createLog, type Log } from "../core/log.ts";
import { type Server, warnOf } from "../gateway/catalogue/server.ts";
import { gatewayService } from "../gateway/service.ts";
import { type Setup, setUp } from "./gateway/setup.ts";
import { serveUntilStopped } from "./serve.ts";

/** How long after launch a search waits for servers that are still being indexed. */
const LAUNCH_PATIENCE_MS = 12_000;
/** How often the index is checked for what an indexer or another gateway has written. */
const WATCH_MS = 2_000;
/** Loading the model holds the process for a second, so the handshake and the first lists go before it. */
const WARM_UP_MS = 500;

async function repeat(ms: number, work: () => Promise<unknown>): Promise<never> {
  for (;;) {
    await Bun.sleep(ms);
    await work();
  }
}

/** Starts the work that goes on beside serving. */
function keepIndexed({ settings }: Config, { catalogue, rank, reload, ownName }: Setup, log: Log): void {
  const restore = (): Promise<void> => catalogue.restore();
  const warn = (error: Error): void => log.warn(error.message);
  const index = (shouldList: (server: Server) => boolean): Promise<unknown> =>
    Promise.all(catalogue.servers().map(async (server) => warnOf(await server.index(shouldList(server)), log)));

  async function launch(): Promise<void> {
    if (!settings["gateway.rebuild"]) await restore().catch(warn);
    await index(({ spec, record }) => spec.name === ownName || record.fingerprint !== spec.fingerprint);
    for (const pattern of catalogue.unmatchedDenials())
      log.warn(`gateway.deny: ${pattern} matches nothing in the index.`);
  }
  const launched = launch();
  catalogue.track(launched, LAUNCH_PATIENCE_MS);
  void launched.then(() => {
    // Loads the model and builds the word index before the first search needs them.
    setTimeout(rank, WARM_UP_MS, { text: "find a tool", limit: 1, minScore: 0, readOnly: false });
    const seconds = settings["gateway.interval"];
    if (seconds > 0)
      void repeat(seconds * 1000, () =>
        reload()
          .then(restore)
          .catch(warn)
          .then(() => index(() => true)),
      );
    void repeat(WATCH_MS, () => restore().catch((error) => log.debug(error.message)));
  });
}

export async function run(config: Config): Promise<number> {
  const log = createLog(config);
  const setup = await setUp(config, log);
  const { catalogue, runner, specs } = setup;
  for (const { name, skipped } of specs) if (skipped) log.info(`Server ${name} is left out: ${skipped}.`);
  if ("missing" in catalogue.embedding) log.warn(`Ranking by words only, because ${catalogue.embedding.missing}.`);
  keepIndexed(config, setup, log);
  await serveUntilStopped(config, log, gatewayService(config, setup));
  await Promise.all([catalogue.close(), runner.close()]);
  return 0;
}
