import {
  durationText,
  fractionText,
  ObjectFields,
  offsetText,
  padded,
  plainOf,
  uuidText,
  type Value,
} from "./graph.ts";
import type { Budget } from "./reader.ts";

// What common Python classes stand for. A class is only ever a name here: nothing is imported or called.

/** Undefined if the arguments are not the usual ones. The object is then shown with its class and arguments. */
type Build = (args: Value[], budget: Budget) => Value | undefined;

/** Zones and timedeltas keep their fields, so that a datetime can read them. */
function shownAs(plain: Value, name: string, value: Value): ObjectFields {
  const fields = new ObjectFields().add(name, value);
  fields.plain = plain;
  return fields;
}

function zoneAt(offset: Value | undefined): Value | undefined {
  return typeof offset === "number" ? shownAs(offsetText(offset), "suffix", offsetText(offset)) : undefined;
}

function zoneNamed([name]: Value[]): Value | undefined {
  if (typeof name !== "string" || name.length > 100) return undefined;
  return shownAs(name, "suffix", name === "UTC" ? "Z" : `[${name}]`);
}

function dateText(state: Buffer): string {
  return `${padded(state.readUInt16BE(), 4)}-${padded(state.readUInt8(2) & 0x7f)}-${padded(state.readUInt8(3))}`;
}

function clockText(state: Buffer, zone: Value | undefined): string | undefined {
  const suffix = zone instanceof ObjectFields ? zone.get("suffix") : (zone ?? "");
  if (typeof suffix !== "string") return undefined;
  const clock = [state.readUInt8() & 0x7f, state.readUInt8(1), state.readUInt8(2)].map((part) => padded(part));
  return `${clock.join(":")}${fractionText(state.readUIntBE(3, 3) * 1000)}${suffix}`;
}

/** Python 2 wrote the packed state as a string. */
function packed(state: Value | undefined, size: number): Buffer | undefined {
  const bytes = typeof state === "string" && state.length <= size ? Buffer.from(state) : state;
  return bytes instanceof Buffer && bytes.length === size ? bytes : undefined;
}

const items: Build = ([list = []]) => (Array.isArray(list) ? list : undefined);
const emptyMap: Build = ([first]) => (Array.isArray(first) ? undefined : new ObjectFields());
const bytes: Build = ([text = "", encoding], budget) => {
  if (typeof text !== "string") return text instanceof Buffer ? text : undefined;
  budget.spendBytes(text.length);
  return Buffer.from(text, typeof encoding === "string" && encoding.startsWith("latin") ? "latin1" : "utf8");
};

export const PYTHON_CLASSES = new Map<string, Build>([
  ["builtins.set", items],
  ["builtins.frozenset", items],
  ["builtins.bytes", bytes],
  ["builtins.bytearray", bytes],
  ["_codecs.encode", bytes],
  ["collections.OrderedDict", emptyMap],
  ["collections.defaultdict", emptyMap],
  ["collections.Counter", ([counts]) => counts],
  ["collections.deque", ([list = []]) => (Array.isArray(list) && list.length === 0 ? [] : list)],
  ["decimal.Decimal", ([text]) => (typeof text === "string" ? text : undefined)],
  ["django.utils.safestring.SafeString", ([text]) => text],
  [
    "datetime.date",
    ([state]) => {
      const date = packed(state, 4);
      return date && dateText(date);
    },
  ],
  [
    "datetime.time",
    ([state, zone]) => {
      const clock = packed(state, 6);
      return clock && clockText(clock, zone);
    },
  ],
  [
    "datetime.datetime",
    ([state, zone]) => {
      const date = packed(state, 10);
      const clock = date && clockText(date.subarray(4), zone);
      return date && clock && `${dateText(date)}T${clock}`;
    },
  ],
  [
    "datetime.timedelta",
    ([days, seconds, micros]) => {
      if (typeof days !== "number" || typeof seconds !== "number" || typeof micros !== "number") return undefined;
      if (![days, seconds, micros].every(Number.isInteger)) return undefined;
      const whole = days * 86_400 + seconds;
      return shownAs(durationText(BigInt(whole) * 10n ** 9n + BigInt(micros) * 1000n), "seconds", whole);
    },
  ],
  ["datetime.timezone", ([offset]) => zoneAt(offset instanceof ObjectFields ? offset.get("seconds") : undefined)],
  ["pytz._UTC", () => zoneAt(0)],
  ["pytz._p", (args) => zoneAt(args[1]) ?? zoneNamed(args)],
  ["zoneinfo.ZoneInfo._unpickle", zoneNamed],
]);

/** For classes whose value arrives with their state. */
export function finishPythonObject(object: ObjectFields): void {
  const number = object.className === "uuid.UUID" ? plainOf(object.values[0]) : undefined;
  if (typeof number === "bigint" || (typeof number === "number" && Number.isInteger(number))) {
    object.plain = uuidText(BigInt(number));
  }
}
