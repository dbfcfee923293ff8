import type { RavenCall } from "../dialect.ts";
import { isSameJson } from "../json.ts";
import type { Rql } from "../operations.ts";
import { TooLarge } from "../too-large.ts";
import type { Match, Matches } from "./patch-matches.ts";
import { type Trial, tryPatch } from "./test-run.ts";

export const SAMPLES = 3;
/** Enough for the share that changed to mean something. */
const MIN_TRIED = 50;
const AT_ONCE = 4;

type PatchSample = Match & { trial: Trial };
export type Sampling = {
  tried: number;
  changed: number;
  /** Documents that changed, or else one that did not. */
  samples: PatchSample[];
  /** Documents that may hold a long number and were not tried. */
  unchecked: number;
};

/** Which fields a trial changed, and which it emptied. Samples of different kinds are shown first. */
function kindOf({ before, after, sideEffects = {}, mayRound }: Trial): string {
  const changed = Object.keys({ ...before, ...after }).filter((name) => !isSameJson(before[name], after[name]));
  const isEmpty = (name: string): boolean => [null, "", [], {}].some((empty) => isSameJson(after[name], empty));
  return JSON.stringify([changed, changed.filter(isEmpty), Object.keys(sideEffects), mayRound]);
}

/** Tries a patch until it has seen documents change, and then on each document that it could round. */
export async function samplePatch(patch: Rql, matches: Matches, budgetMs: number, call: RavenCall): Promise<Sampling> {
  const tried = new Set<string>();
  const ofNewKind = new Map<string, PatchSample>();
  const others: PatchSample[] = [];
  let unchanged: PatchSample | undefined;
  let changed = 0;

  async function tryOn(match: Match): Promise<void> {
    const trial = await tryPatch({ kind: "test_patch_by_query", ...patch, id: match.id }, call).catch((error) => {
      if (!(error instanceof TooLarge)) throw error;
      return undefined;
    });
    if (!trial) return;
    tried.add(match.id);
    const sample = { ...match, trial };
    if (!trial.isChange) {
      unchanged ??= sample;
      return;
    }
    changed++;
    const kind = kindOf(trial);
    // A document that may be rounded is always shown.
    if (trial.mayRound && ![...ofNewKind.values()].some((each) => each.trial.mayRound)) ofNewKind.set(kind, sample);
    else if (!ofNewKind.has(kind) && ofNewKind.size < SAMPLES) ofNewKind.set(kind, sample);
    else if (others.length < SAMPLES) others.push(sample);
  }

  async function tryUntil(list: Match[], isEnough: () => boolean): Promise<void> {
    const deadline = Date.now() + budgetMs;
    for (let at = 0; at < list.length && !isEnough() && Date.now() <= deadline; at += AT_ONCE) {
      await Promise.all(list.slice(at, at + AT_ONCE).map(tryOn));
    }
  }

  const untriedLong = (): Match[] => matches.withLongNumbers.filter(({ id }) => !tried.has(id));
  await tryUntil(matches.candidates, () => changed >= SAMPLES && tried.size >= MIN_TRIED);
  await tryUntil(untriedLong(), () => false);
  const changes = [...ofNewKind.values(), ...others].sort(
    (a, b) => Number(b.trial.mayRound) - Number(a.trial.mayRound),
  );
  return {
    tried: tried.size,
    changed,
    samples: changed === 0 && unchanged ? [unchanged] : changes.slice(0, SAMPLES),
    unchecked: matches.unread + untriedLong().length,
  };
}
