import type { Config } from "../config/load.ts";
import { ConfigError } from "../config/setting.ts";
import { createLog } from "../core/log.ts";
import type { Outcome, Server } from "../gateway/catalogue/server.ts";
import type { Progress } from "../gateway/embedding/download.ts";
import { mayWriteIndex, type Setup, setUp } from "./gateway/setup.ts";
import { print } from "./terminal.ts";

const CLEAR_LINE = "\r\x1b[K";

/** One line that is redrawn in a terminal, and a line now and then in a log. */
function showProgress(): Progress {
  const { stderr } = process;
  let shownAt = Date.now();
  return (task, done, total) => {
    if (stderr.isTTY && done === total) stderr.write(CLEAR_LINE);
    if (done === total || Date.now() - shownAt < (stderr.isTTY ? 100 : 3_000)) return;
    shownAt = Date.now();
    stderr.write(stderr.isTTY ? `${CLEAR_LINE}${task}: ${done} of ${total}\r` : `${task}: ${done} of ${total}\n`);
  };
}

const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? "" : "s"}`;

function describe({ record: { listing } }: Server, { fault, embedded }: Outcome): string {
  if (fault || !listing) return `FAILED. ${fault}${listing ? " Its earlier tools stay in the index." : ""}`;
  const { tools, prompts, resources, resourceTemplates } = listing;
  const counts = [
    count(tools.length, "tool"),
    count(prompts.length, "prompt"),
    count(resources.length + resourceTemplates.length, "resource"),
  ];
  return `${counts.join(", ")}; ${embedded} embedded`;
}

/** Indexes every server once. False if nothing could be listed, or the index could not be saved. */
async function indexAll({ catalogue, specs }: Setup, rebuild: boolean): Promise<boolean> {
  const { store, embedding } = catalogue;
  const servers = catalogue.servers();
  for (const { name, skipped } of specs) if (skipped) await print(`${name}: left out, because ${skipped}`);
  await store.keepOnly(rebuild ? [] : specs.map((spec) => spec.name));
  await catalogue.restore();
  let done = 0;
  const outcomes = await Promise.all(
    servers.map(async (server) => {
      const outcome = await server.index(true);
      await print(`[${++done}/${servers.length}] ${server.spec.name}: ${describe(server, outcome)}`);
      return outcome;
    }),
  );

  const failed = outcomes.filter((outcome) => outcome.fault).length;
  const storeFault = outcomes.find((outcome) => outcome.storeFault)?.storeFault;
  if (storeFault) throw new Error(storeFault);
  const noModel =
    "missing" in embedding ? embedding.missing : outcomes.find((outcome) => outcome.modelFault)?.modelFault;
  const totals = `${count(catalogue.entries().length, "tool")} of ${count(servers.length, "server")}`;
  await print(`The index holds ${totals}${failed > 0 ? `; ${failed} failed` : ""}.`);
  if (noModel) await print(`Ranking by words only, because ${noModel}.`);
  for (const pattern of catalogue.unmatchedDenials())
    await print(`Warning: gateway.deny: ${pattern} matches nothing in the index.`);
  return failed === 0 || failed < servers.length;
}

export async function run(config: Config): Promise<number> {
  const log = createLog(config);
  for (const warning of config.warnings) log.warn(warning);
  if (!mayWriteIndex(config))
    throw new ConfigError(
      "This Redis is read-only or production, so the index cannot be written to it. Index with those off.",
    );
  const seconds = config.settings["gateway.interval"];
  let setup: Setup | undefined;
  const stopped = Promise.withResolvers<number>();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(signal, () => stopped.resolve(seconds > 0 ? 0 : 130));

  function complain(error: Error): false {
    log.error(error.message);
    return false;
  }

  async function work(): Promise<number> {
    setup = await setUp(config, log, showProgress());
    const isDone = await indexAll(setup, config.settings["gateway.rebuild"]).catch(complain);
    while (seconds > 0) {
      await Bun.sleep(seconds * 1000);
      // A file that is being edited may be broken for a moment. The last good list stands until it is whole.
      await setup.reload().catch(complain);
      await indexAll(setup, false).catch(complain);
    }
    return isDone ? 0 : 1;
  }

  const code = await Promise.race([work(), stopped.promise]);
  await setup?.catalogue.close();
  return code;
}
