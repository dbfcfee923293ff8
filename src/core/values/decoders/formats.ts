import { isUtf8 } from "node:buffer";
import { hasControlByte } from "./binary.ts";
import type { Value } from "./graph.ts";
import type { Budget } from "./reader.ts";

/** What is known of a value before any reader is loaded. `start` is its first bytes, as latin1. */
export type Glance = { bytes: Buffer; start: string; isText: boolean };

export type Format = {
  name: string;
  /** A wrapping gives other bytes, and a serialisation gives a value. */
  kind: "wrapping" | "serialisation";
  /** First bytes that name the format. Failing to read such a value means that it is damaged. */
  signature?: RegExp;
  /** Whether to try a value without the signature. Failing then means nothing. */
  isWorthTrying?(glance: Glance): boolean;
  /** `require` keeps decoding synchronous, and still loads a reader only when a value needs it. */
  load(): (bytes: Buffer, budget: Budget, isGuess: boolean) => Value;
};

const START_BYTES = 24;
const isBinary = ({ isText }: Glance): boolean => !isText;

/** Ids and digests are made of the same letters, so the first bytes must also decode to something that we know. */
function mayBeBase64({ bytes, start, isText }: Glance): boolean {
  if (!isText || bytes.length < 8 || !/^[\w+/-]{6,}={0,2}\s*$/.test(start)) return false;
  const inner = Buffer.from(start, "base64");
  const first = inner[0] ?? 0;
  const isMessage = (first >= 0x81 && first < 0xa0) || first === 0xdc || first === 0xde || first === 8 || first === 10;
  const startsAsText =
    !hasControlByte(inner) && [0, 1, 2, 3].some((cut) => isUtf8(inner.subarray(0, inner.length - cut)));
  return isMessage || startsAsText || hasZlibHeader(inner) || SIGNED.test(inner.toString("latin1"));
}

/** Text can start with these two bytes, so only the commonest pairs count as zlib's signature. */
function hasZlibHeader(bytes: Buffer): boolean {
  return bytes.length > 6 && (bytes.readUInt8() & 0x8f) === 8 && bytes.readUInt16BE() % 31 === 0;
}

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: these are file signatures
/** In the order in which they are tried: the fewer accidents a format has, the earlier. */
export const FORMATS: Format[] = [
  { name: "gzip", kind: "wrapping", signature: /^\x1f\x8b\x08/, load: () => require("./compression.ts").readGzip },
  {
    name: "zlib",
    kind: "wrapping",
    signature: /^\x78[\x01\x9c\xda]/,
    isWorthTrying: ({ bytes, isText }) => !isText && hasZlibHeader(bytes),
    load: () => require("./compression.ts").readZlib,
  },
  { name: "zstd", kind: "wrapping", signature: /^\x28\xb5\x2f\xfd/, load: () => require("./compression.ts").readZstd },
  { name: "base64", kind: "wrapping", isWorthTrying: mayBeBase64, load: () => require("./base64.ts").readBase64 },
  {
    name: "msgpack",
    kind: "serialisation",
    isWorthTrying: ({ start, isText }) => !isText && start >= "\x80" && start < "\xe0",
    load: () => require("./msgpack.ts").readMsgpack,
  },
  { name: "brotli", kind: "wrapping", isWorthTrying: isBinary, load: () => require("./compression.ts").readBrotli },
  {
    name: "protobuf",
    kind: "serialisation",
    isWorthTrying: ({ start, isText }) => !isText || start.startsWith("\n"),
    load: () => require("./protobuf.ts").readProtobuf,
  },
];
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: these are file signatures

const SIGNED = new RegExp(FORMATS.flatMap(({ signature }) => signature?.source ?? []).join("|"));

export function glanceAt(bytes: Buffer): Glance {
  const isText = !hasControlByte(bytes, START_BYTES) && isUtf8(bytes);
  return { bytes, start: bytes.toString("latin1", 0, START_BYTES), isText };
}

/** The format that a value's first bytes name. It needs no more of the value than those. */
export function formatOf(bytes: Buffer): { name: string; hint: string } | undefined {
  const start = bytes.toString("latin1", 0, START_BYTES);
  const format = SIGNED.test(start) && FORMATS.find(({ signature }) => signature?.test(start));
  return format ? { name: format.name, hint: "Call again with decode:true to read it." } : undefined;
}

/** False for nearly all text, numbers and JSON, at the cost of a glance. If it is false, nothing would be decoded. */
export function mayBeEncoded(bytes: Buffer): boolean {
  const glance = glanceAt(bytes);
  return !glance.isText || SIGNED.test(glance.start) || FORMATS.some((format) => format.isWorthTrying?.(glance));
}
