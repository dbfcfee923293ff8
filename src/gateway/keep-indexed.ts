import type { Settings } from "../config/table.ts";
import type { Log } from "../core/log.ts";
import { type CatalogueServer, warnOf } from "./catalogue/server.ts";
import type { OpenGateway } from "./open.ts";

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
export function keepIndexed(settings: Settings, { catalogue, rank, reload, ownName }: OpenGateway, log: Log): void {
  const restore = (): Promise<void> => catalogue.restore();
  const warn = (error: Error): void => log.warn(error.message);
  const index = (shouldList: (server: CatalogueServer) => boolean): Promise<unknown> =>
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
