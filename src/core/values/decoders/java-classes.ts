import {
  decimalText,
  durationText,
  fractionText,
  integerOf,
  ObjectFields,
  offsetText,
  padded,
  timeText,
  uuidText,
  type Value,
} from "./graph.ts";
import { ByteReader } from "./reader.ts";

/** What one class of an object's ancestry wrote: its fields, and then its own raw bytes and objects. */
export type ClassData = { fields: ObjectFields; raw: Buffer; objects: Value[] };

/** The plain value that a common class stands for. `inherited` is what its superclass stood for. */
type Convert = (data: ClassData, inherited: Value | undefined) => Value | undefined;

function localTime(reader: ByteReader): string {
  // The last part that is not zero is stored with its bits inverted.
  const parts: number[] = [];
  for (let isLast = false; !isLast && parts.length < 3; ) {
    const part = reader.intBE(1);
    isLast = part < 0;
    parts.push(isLast ? ~part : part);
    if (!isLast && parts.length === 3) parts.push(reader.intBE(4));
  }
  const [hour = 0, minute = 0, second = 0, nanos = 0] = parts;
  return `${padded(hour)}:${padded(minute)}:${padded(second)}${fractionText(nanos)}`;
}

const date = (reader: ByteReader): string =>
  `${padded(reader.intBE(4), 4)}-${padded(reader.byte())}-${padded(reader.byte())}`;
const dateTime = (reader: ByteReader): string => `${date(reader)}T${localTime(reader)}`;
const region = (reader: ByteReader): string => reader.text(reader.uintBE(2));

function offset(reader: ByteReader): string {
  const quarters = reader.intBE(1);
  return offsetText(quarters === 127 ? reader.intBE(4) : quarters * 900);
}

/** Every class of java.time is written as one class, whose first byte says which it is. */
const JAVA_TIME: Record<number, (reader: ByteReader) => string | undefined> = {
  1: (reader) => durationText(reader.int64BE() * 10n ** 9n + BigInt(reader.intBE(4))),
  2: (reader) => timeText(Number(reader.int64BE()), reader.intBE(4)),
  3: date,
  4: localTime,
  5: dateTime,
  6: (reader) => `${dateTime(reader)}${offset(reader)}${reader.byte() === 7 ? `[${region(reader)}]` : ""}`,
  7: region,
  8: offset,
  9: (reader) => localTime(reader) + offset(reader),
  10: (reader) => dateTime(reader) + offset(reader),
  11: (reader) => padded(reader.intBE(4), 4),
  12: (reader) => `${padded(reader.intBE(4), 4)}-${padded(reader.byte())}`,
  13: (reader) => `--${padded(reader.byte())}-${padded(reader.byte())}`,
  14: (reader) => `P${reader.intBE(4)}Y${reader.intBE(4)}M${reader.intBE(4)}D`,
};

const field =
  (name: string): Convert =>
  ({ fields }) =>
    fields.values[fields.names.indexOf(name)];
const list: Convert = ({ objects }) => objects;
const map: Convert = ({ objects }) => new ObjectFields().addPairs(objects);

const CONVERTERS: [names: string, convert: Convert][] = [
  ["lang.Integer lang.Long lang.Short lang.Byte lang.Double lang.Float lang.Boolean lang.Character", field("value")],
  ["util.concurrent.atomic.AtomicInteger util.concurrent.atomic.AtomicLong", field("value")],
  ["net.URI", field("string")],
  ["util.ArrayList util.LinkedList util.ArrayDeque util.HashSet util.PriorityQueue", list],
  ["util.concurrent.CopyOnWriteArrayList", list],
  ["util.concurrent.CopyOnWriteArraySet", field("al")],
  ["util.concurrent.ConcurrentLinkedQueue", ({ objects }) => objects.slice(0, -1)],
  ["util.TreeSet", ({ objects }) => objects.slice(1)],
  ["util.HashMap util.TreeMap util.Hashtable util.IdentityHashMap util.EnumMap", map],
  ["util.concurrent.ConcurrentHashMap", ({ objects }) => new ObjectFields().addPairs(objects.slice(0, -2))],
  // List.of, Set.of and Map.of.
  ["util.CollSer", (data) => ((Number(data.fields.get("tag")) & 0xff) === 3 ? map : list)(data, undefined)],
  ["util.Arrays$ArrayList", field("a")],
  ["util.EnumSet$SerializationProxy", field("elements")],
  ["util.Collections$UnmodifiableCollection util.Collections$SynchronizedCollection", field("c")],
  ["util.Collections$UnmodifiableMap util.Collections$SynchronizedMap", field("m")],
  ["util.Collections$SingletonList util.Collections$SingletonSet", ({ fields }) => fields.values],
  ["util.Collections$SingletonMap", ({ fields }) => new ObjectFields().addPairs(fields.values)],
  ["util.Collections$EmptyList util.Collections$EmptySet", () => []],
  ["util.Collections$EmptyMap", () => new ObjectFields()],
  [
    "util.Vector",
    ({ fields }) => {
      const [items, count] = [fields.get("elementData"), fields.get("elementCount")];
      return Array.isArray(items) && typeof count === "number" ? items.slice(0, count) : undefined;
    },
  ],
  [
    "lang.StringBuilder",
    ({ raw, objects: [text] }) => (typeof text === "string" ? text.slice(0, new ByteReader(raw).intBE(4)) : undefined),
  ],
  [
    "util.Locale",
    ({ fields }) =>
      ["language", "script", "country", "variant"]
        .map((name) => fields.get(name))
        .filter((part) => typeof part === "string" && part.length > 0 && part.length < 100)
        .join("-"),
  ],
  [
    "util.UUID",
    ({ fields }) => {
      const [high, low] = [fields.get("mostSigBits"), fields.get("leastSigBits")];
      if (typeof high !== "bigint" || typeof low !== "bigint") return undefined;
      return uuidText((high << 64n) | BigInt.asUintN(64, low));
    },
  ],
  [
    "math.BigInteger",
    ({ fields }) => {
      const magnitude = fields.get("magnitude");
      if (!(magnitude instanceof Buffer)) return undefined;
      return integerOf(magnitude, false) * (fields.get("signum") === -1 ? -1n : 1n);
    },
  ],
  [
    "math.BigDecimal",
    ({ fields }) => {
      const [digits, scale] = [fields.get("intVal"), fields.get("scale")];
      return typeof digits === "bigint" && Number.isInteger(scale) ? decimalText(digits, Number(scale)) : undefined;
    },
  ],
  [
    "util.Date",
    ({ raw }) => {
      const milliseconds = Number(new ByteReader(raw).int64BE());
      const seconds = Math.floor(milliseconds / 1000);
      return timeText(seconds, (milliseconds - seconds * 1000) * 1e6);
    },
  ],
  [
    "sql.Timestamp",
    ({ fields }, time) => {
      const nanos = fields.get("nanos");
      if (typeof time !== "string" || typeof nanos !== "number") return undefined;
      return time.replace(/(\.\d+)?Z$/, `${fractionText(nanos)}Z`);
    },
  ],
  [
    "time.Ser",
    ({ raw }) => {
      const reader = new ByteReader(raw);
      return JAVA_TIME[reader.byte()]?.(reader);
    },
  ],
];

export const JAVA_CLASSES = new Map<string, Convert>(
  CONVERTERS.flatMap(([names, convert]) => names.split(" ").map((name) => [`java.${name}`, convert])),
);
