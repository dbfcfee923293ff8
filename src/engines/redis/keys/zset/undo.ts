import type { Command, Resp } from "../../command.ts";
import { gives } from "../../conditions.ts";
import { readDump } from "../../dump/read-dump.ts";
import { arrayOf, bufferPairsOf, buffersOf, parseScore, spellScore, stringOf } from "../../replies.ts";
import { digestInAnyOrder, digestInOrder } from "../digest.ts";
import type { ElementState } from "../edits.ts";
import {
  type ElementAccess,
  picking,
  readEach,
  recordChanges,
  recordIncrement,
  removalOf,
  undoOfNamed,
} from "../named-elements.ts";
import {
  type CommandRecorder,
  MAX_RECORDED_ELEMENTS,
  SPARE_ELEMENTS,
  type UndoRow,
  type Writing,
} from "../undo-row.ts";

/** The two encodings of a sorted set spell some scores differently. */
function stateOf(score: Resp | undefined): ElementState {
  if (score === null) return null;
  return [spellScore(parseScore(stringOf(score)))];
}

const members: ElementAccess = {
  type: "zset",
  readCommands: (key, names, { since62 }) => readEach(key, names, "ZSCORE", since62 && "ZMSCORE"),
  statesOf: (replies) => replies.flat().map(stateOf),
  put: (key, elements) => [["ZADD", key, ...elements.flatMap(({ name, value }) => [value, name])]],
  remove: (key, names) => ["ZREM", key, ...names],
  add: (key, name, amount) => ["ZINCRBY", key, amount, name],
};

type Range = {
  /** Shows what the command would remove. */
  listing: Command;
  /** The listing has no scores. */
  lacksScores?: boolean;
  /** For a pop, how many it takes. */
  limit?: number;
};

async function recordRange(writing: Writing, { listing, lacksScores, limit }: Range): ReturnType<CommandRecorder> {
  const { key, read, features, tries, isAlone } = writing;
  const [listed = null] = await read([listing]);
  if (arrayOf(listed).length > 2 * MAX_RECORDED_ELEMENTS) return undefined;
  const pairs = lacksScores ? [] : bufferPairsOf(listed);
  const names = lacksScores ? buffersOf(listed) : pairs.map(([name]) => name);
  const scoreReads = lacksScores ? members.readCommands(key, names, features) : [];
  const scoreReplies = await read(scoreReads);
  const scores: Resp[] = lacksScores ? scoreReplies.flat() : pairs.map(([, score]) => score);
  const edit = removalOf(members, key, names, scores.map(stateOf));
  if (tries === 0 || !isAlone) {
    const scored = scoreReads.map((command, at) => gives(command, scoreReplies[at] ?? null));
    return { edits: [edit], conditions: [gives(listing, listed), ...scored] };
  }
  return picking(members, writing, edit, {
    limit,
    stored: (place) => scores[place] ?? null,
    replyOf: (places) => (limit ? places.flatMap((place) => pairs[place] ?? []) : String(places.length)),
  });
}

function pop(listWith: string): CommandRecorder {
  return async (writing) => {
    const limit = Number(String(writing.args("count")[0] ?? 1));
    if (limit < 1) return { edits: [] };
    const last = limit - 1 + (writing.tries > 0 && writing.isAlone ? SPARE_ELEMENTS : 0);
    return recordRange(writing, { listing: [listWith, writing.key, "0", String(last), "WITHSCORES"], limit });
  };
}

function removeRange(listWith: string, lacksScores = false): CommandRecorder {
  return (writing) => {
    const listing = [listWith, ...writing.command.slice(1), ...(lacksScores ? [] : ["WITHSCORES"])];
    return recordRange(writing, { listing, lacksScores });
  };
}

export const zsetUndo: UndoRow = {
  ...undoOfNamed(members),
  digest(dump) {
    const dumped = readDump(dump);
    if (dumped?.type !== "zset") return undefined;
    return {
      digest: digestInAnyOrder(dumped.members.map(({ member, score }) => digestInOrder([member, String(score)]))),
    };
  },
  recorders: {
    "ZADD,ZREM,GEOADD": recordChanges(members, "member"),
    ZINCRBY: recordIncrement(members, ({ args }) => [args("member")[0] ?? "", String(args("number")[0]), true]),
    ZPOPMIN: pop("ZRANGE"),
    ZPOPMAX: pop("ZREVRANGE"),
    ZREMRANGEBYRANK: removeRange("ZRANGE"),
    ZREMRANGEBYSCORE: removeRange("ZRANGEBYSCORE"),
    ZREMRANGEBYLEX: removeRange("ZRANGEBYLEX", true),
  },
};
