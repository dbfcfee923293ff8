import { Failure } from "../../../../core/failure.ts";
import { MB, size } from "../../../../core/format.ts";
import { inBatches } from "../../batches.ts";
import type { Command, Resp } from "../../command.ts";
import { markOf } from "../../conditions.ts";
import { ask, featuresOf, type RedisCall } from "../../dialect.ts";
import { codeOf } from "../../errors.ts";
import { lengthCommand } from "../../keys/index.ts";
import { optionalNumber, show, stringOf } from "../../replies.ts";
import { expiryCommand, expiryReader } from "../expiry.ts";
import { type ExportedKey, PIECE } from "./form.ts";
import { type ExportPiece, formFor, isOnePiece } from "./pieces.ts";

/** Above this, spelling a key in one command would keep Redis for more than 10 ms. */
const MAX_ONE_PIECE_BYTES = 2 * MB;
/** One element cannot be read in pieces, and Redis allows it this much. */
const MAX_REPLY_BYTES = 520 * MB;
const TOGETHER = { keys: 500, bytes: MB };

/** A key as it is read. Of a large one, each piece is fetched when it is asked for. */
export type ReadKey = {
  key: Buffer;
  pieces: ExportPiece[] | AsyncGenerator<ExportPiece>;
  /** Set if it could not be read at all. Also set after its last piece, if the pieces may not fit together. */
  fault?: string;
};

type KeyToRead = { key: Buffer; type: string; expiresAt?: number; bytes?: number };

/** Commands that are given in the same turn share a round trip. */
function sharedSend(call: RedisCall): ExportedKey["send"] {
  let waiting: { commands: Command[]; replies: Promise<Resp[]> } | undefined;
  async function sendSoon(commands: Command[]): Promise<Resp[]> {
    await new Promise(setImmediate);
    waiting = undefined;
    return ask(call, commands, { maxBytes: MAX_REPLY_BYTES, alone: true });
  }
  return async (...own) => {
    const commands = waiting?.commands ?? [];
    waiting ??= { commands, replies: sendSoon(commands) };
    const end = commands.push(...own);
    return (await waiting.replies).slice(end - own.length, end);
  };
}

async function sizeUp(call: RedisCall, keys: Buffer[]): Promise<KeyToRead[]> {
  const features = await featuresOf(call, keys[0] ?? "");
  const { memoryUsage } = features;
  const questions = keys.flatMap((key): Command[] => [
    ["TYPE", key],
    expiryCommand(key, features),
    memoryUsage ? ["MEMORY", "USAGE", key] : ["EXISTS", key],
  ]);
  const expiryOf = await expiryReader(call, features);
  const replies = await ask(call, questions, { maxBytes: MAX_REPLY_BYTES });
  const sized = keys.map((key, at): KeyToRead => {
    const expiresAt = expiryOf(replies[3 * at + 1]);
    const bytes = memoryUsage ? optionalNumber(replies[3 * at + 2]) : undefined;
    return { key, type: stringOf(replies[3 * at]), expiresAt, bytes };
  });
  return sized.filter(({ type }) => type !== "none");
}

function isSmall({ bytes = Infinity }: KeyToRead): boolean {
  return bytes <= PIECE.bytes;
}

async function* piecesOf(
  sized: KeyToRead,
  shared: Pick<ExportedKey, "send" | "hasFieldExpiry">,
  read: ReadKey,
): AsyncGenerator<ExportPiece> {
  const { key, type, expiresAt, bytes } = sized;
  const form = formFor(type);
  const marks = form.marks?.(key) ?? [];
  const [length, ...before] = isSmall(sized) ? [] : await shared.send(...lengthCommand(type, key), ...marks);
  // Where the server does not tell a key's size, its elements are taken to be of 4 KB.
  const elementBytes = bytes === undefined ? 4_096 : bytes / (optionalNumber(length) || 1);
  const fitting = Math.min(PIECE.elements, Math.ceil(PIECE.bytes / elementBytes));
  // A small list comes whole, so that a push cannot shift it between two pieces.
  const count = !isSmall(sized) ? fitting : type === "list" ? PIECE.bytes : PIECE.elements;

  let held: ExportPiece | undefined;
  let isInPieces = false;
  try {
    for await (const value of form.read({ ...shared, key, count, isSmall: isSmall(sized) })) {
      if (held) yield { ...held, more: true };
      isInPieces = held !== undefined;
      held = { key: show(key), type, expires_at: expiresAt, value };
    }
    const after = isInPieces && before.length > 0 ? await shared.send(...marks) : before;
    if (markOf(after) !== markOf(before))
      read.fault = "It changed while it was read, so elements may be missing or repeated.";
  } catch (error) {
    // The key went or was replaced meanwhile, or this user may not read it. Any other fault ends the whole run.
    if (!(error instanceof Failure) || !["ERR", "WRONGTYPE", "NOPERM_KEY"].includes(codeOf(error) ?? "")) throw error;
    read.fault = `It could not be read to its end: ${error.message}`;
  }
  if (held) yield held;
}

/** Reads keys in the portable form. Small ones are read side by side, and large ones piece by piece. */
export async function* readKeys(call: RedisCall, keys: Buffer[]): AsyncGenerator<ReadKey[]> {
  if (keys.length === 0) return;
  const { fieldExpiry: hasFieldExpiry } = await featuresOf(call, keys[0] ?? "");
  const shared = { send: sharedSend(call), hasFieldExpiry };
  function start(sized: KeyToRead): ReadKey {
    const read: ReadKey = { key: sized.key, pieces: [] };
    const { bytes = 0, type } = sized;
    if (isOnePiece(type) && bytes > MAX_ONE_PIECE_BYTES) {
      read.fault = `Redis can only give this ${type} whole, and at ${size(bytes)} that would stall it.`;
    } else read.pieces = piecesOf(sized, shared, read);
    return read;
  }

  const found = await sizeUp(call, keys);
  for (const group of inBatches(found.filter(isSmall), TOGETHER.keys, TOGETHER.bytes, ({ bytes = 0 }) => bytes)) {
    const whole = group
      .map(start)
      .map(async (read) => Object.assign(read, { pieces: await Array.fromAsync(read.pieces) }));
    yield await Promise.all(whole);
  }
  for (const sized of found) if (!isSmall(sized)) yield [start(sized)];
}
