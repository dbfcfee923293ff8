import type { Masks } from "../../../../core/values/masks.ts";
import { findSecrets } from "../../../../core/values/secrets/find.ts";
import {
  globOf,
  joinVaried,
  MAX_NAME_BYTES,
  nameTextOf,
  partsOf,
  patternOfShape,
  shapeOf,
  VARIED,
  withConstants,
} from "./shape.ts";
import type { PatternTally } from "./tally.ts";

export type Label = {
  pattern: string;
  /** A glob that takes every key of the pattern. */
  match: string;
  /** For the history, where they hold no secret even with masks off. Runs are compared by `shape`. */
  saved: { shape: string; pattern: string };
};

/** A shape splits a secret into words that no mask would know, so each of those becomes a placeholder. */
function withoutSecrets(shape: string, example: string, secrets: { start: number; end: number }[]): string {
  const isWordAt = (at: number): boolean => /[a-z\d]/i.test(example[at] ?? "");
  const words = secrets.flatMap(({ start, end }) => {
    while (isWordAt(start - 1)) start--;
    while (isWordAt(end)) end++;
    return partsOf(shapeOf(example.slice(start, end)));
  });
  const isSecret = (word: string): boolean => /[a-z\x80-\xff]/i.test(word) && words.includes(word);
  return joinVaried(
    partsOf(shape)
      .map((part) => (isSecret(part) ? VARIED : part))
      .join(""),
  );
}

/** With `isComplete`, no more keys are to come, so a pattern of one key goes by that key's name. */
export function labelFor(
  shape: string,
  { keys, example, common }: Pick<PatternTally, "keys" | "example" | "common">,
  isComplete: boolean,
  masks: Masks,
): Label {
  const isOneKey = isComplete && keys === 1 && example.length <= MAX_NAME_BYTES && !/[^ -~]/.test(example);
  const named = isOneKey ? example : keys > 1 ? withConstants(shape, common.slice(0, MAX_NAME_BYTES)) : shape;
  const secrets = findSecrets(example, masks.search, undefined);
  const safeShape = secrets[0] ? withoutSecrets(shape, example, secrets) : shape;
  const safe = secrets[0] ? withConstants(safeShape, keys > 1 ? common.slice(0, secrets[0].start) : "") : named;
  const shown = masks.isOn ? safe : named;
  return {
    pattern: patternOfShape(shown),
    match: globOf(shown),
    saved: { shape: patternOfShape(safeShape), pattern: patternOfShape(safe) },
  };
}

/** The pattern that one name suggests by itself. */
export function patternOfOne(name: Buffer, masks: Masks): string {
  const example = nameTextOf(name);
  return labelFor(shapeOf(example), { keys: 1, example, common: example }, false, masks).pattern;
}
