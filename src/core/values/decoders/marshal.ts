import { decimalText, integerOf, ObjectFields, plainOf, textOrBytes, timeText, type Value } from "./graph.ts";
import { type Budget, ByteReader, CONTAINER_ITEMS, damaged, referenced } from "./reader.ts";

const UNIX_EPOCH_JULIAN_DAY = 2_440_588;

function numberOr(value: Value | undefined, fallback: number): number {
  return typeof value === "number" ? value : fallback;
}

/** Two words of bit fields in UTC. The zone and the nanoseconds are instance variables. */
function timeOf(data: Buffer, variables: ObjectFields): string | undefined {
  if (data.length !== 8) return undefined;
  const [high, low] = [data.readUInt32LE(), data.readUInt32LE(4)];
  const day = Date.UTC(1900 + ((high >>> 14) & 0xffff), (high >>> 10) & 15, (high >>> 5) & 31) / 1000;
  const seconds = day + (high & 31) * 3600 + (low >>> 26) * 60 + ((low >>> 20) & 63);
  const nanos = Math.floor(numberOr(variables.get("nano_num"), 0) / numberOr(variables.get("nano_den"), 1));
  return timeText(seconds, (low & 0xfffff) * 1000 + nanos, numberOr(variables.get("offset"), 0));
}

/** `18:0.125e2` is 12.5. */
function bigDecimalOf(data: Buffer): string {
  const text = data.toString("latin1").replace(/^\d+:/, "");
  const [, sign, digits, exponent] = /^(-?)0\.(\d{1,1000})e(-?\d{1,9})$/i.exec(text) ?? [];
  return digits ? decimalText(BigInt(sign + digits), digits.length - Number(exponent)) : text;
}

/** What a common class stands for, given what its `marshal_dump` returned. */
function dumpedAs(className: string, data: Value): Value | undefined {
  if (!Array.isArray(data)) return undefined;
  const [first, day, seconds, nanos, offset] = data;
  if (className === "ActiveSupport::TimeWithZone") return plainOf(first);
  if ((className !== "Date" && className !== "DateTime") || typeof day !== "number") return undefined;
  const since = (day - UNIX_EPOCH_JULIAN_DAY) * 86_400 + numberOr(seconds, 0);
  const time = timeText(since, numberOr(nanos, 0), numberOr(offset, 0));
  return className === "Date" ? time?.split("T")[0] : time;
}

function inEncoding(bytes: Buffer, encoding: string): Value {
  try {
    // @ts-expect-error The types list fewer encodings than there are.
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return bytes;
  }
}

/** Ruby's Marshal 4.8. */
export function readMarshal(bytes: Buffer, budget: Budget): Value {
  const reader = new ByteReader(bytes, 2);
  const symbols: string[] = [];
  const objects: Value[] = [];

  function fixnum(): number {
    const first = reader.intBE(1);
    if (first > 4) return first - 5;
    if (first < -4) return first + 5;
    return first === 0 ? 0 : first > 0 ? reader.uintLE(first) : reader.uintLE(-first) - 2 ** (-first * 8);
  }

  const chunk = (): Buffer => reader.take(fixnum());

  function numbered<T extends Value>(object: T): T {
    if (typeof object === "object") budget.spendItems(CONTAINER_ITEMS);
    objects.push(object);
    return object;
  }

  function name(): string {
    const symbol = value();
    if (typeof symbol !== "string") throw damaged("a name is not a symbol");
    return symbol;
  }

  function variables(into: ObjectFields): ObjectFields {
    for (let count = fixnum(); count > 0; count--) into.add(name().replace(/^@/, ""), value());
    return into;
  }

  function pairs(into: ObjectFields): ObjectFields {
    for (let count = fixnum(); count > 0; count--) into.add(value(), value());
    return into;
  }

  /** A class with `_dump`. It gets its number after its variables. */
  function userDefined(hasVariables: boolean): Value {
    const [className, data] = [name(), chunk()];
    const extra = hasVariables ? variables(new ObjectFields()) : new ObjectFields();
    const plain = className === "Time" ? timeOf(data, extra) : className === "BigDecimal" && bigDecimalOf(data);
    return numbered(plain || new ObjectFields(className).add("$data", data));
  }

  function string(hasVariables: boolean): Value {
    const data = chunk();
    const at = objects.push(null) - 1;
    const encoding = hasVariables ? variables(new ObjectFields()).get("encoding") : undefined;
    const text = typeof encoding === "string" && encoding.length < 40 ? inEncoding(data, encoding) : textOrBytes(data);
    objects[at] = text;
    return text;
  }

  function withVariables(): Value {
    const type = reader.text(1, "latin1");
    if (type === "u") return userDefined(true);
    if (type === '"') return string(true);
    const object = read(type);
    // Of a symbol, regexp or subclass of String, they give only the encoding.
    variables(object instanceof ObjectFields && object.className !== undefined ? object : new ObjectFields());
    return object;
  }

  function object(): ObjectFields {
    const fields = variables(numbered(new ObjectFields(name())));
    const members = fields.className === "Set" ? fields.get("hash") : undefined;
    if (members instanceof ObjectFields) fields.plain = members.names;
    return fields;
  }

  function dumped(): ObjectFields {
    const className = name();
    const fields = numbered(new ObjectFields(className));
    const data = value();
    fields.plain = dumpedAs(className, data);
    return fields.add("$data", data);
  }

  function read(type: string): Value {
    switch (type) {
      case "0":
        return null;
      case "T":
      case "F":
        return type === "T";
      case "i":
        return fixnum();
      case "l": {
        const sign = reader.byte() === 0x2d ? -1n : 1n;
        return numbered(sign * integerOf(reader.take(fixnum() * 2).toReversed(), false));
      }
      case "f":
        return numbered(Number.parseFloat(chunk().toString("latin1").replace("inf", "Infinity")));
      case ":":
        return referenced(symbols[symbols.push(chunk().toString()) - 1]);
      case ";":
        return referenced(symbols[fixnum()]);
      case "@":
        return referenced(objects[fixnum()]);
      case "I":
        return withVariables();
      case '"':
        return string(false);
      case "/": {
        const source = chunk();
        reader.byte();
        return numbered(`/${source}/`);
      }
      case "[": {
        const list = numbered<Value[]>([]);
        for (let count = fixnum(); count > 0; count--) list.push(value());
        return list;
      }
      case "{":
        return pairs(numbered(new ObjectFields()));
      case "}": {
        const hash = pairs(numbered(new ObjectFields()));
        const fallback = value();
        return fallback ? hash.add("$default", fallback) : hash;
      }
      case "o":
        return object();
      case "S":
        return pairs(numbered(new ObjectFields(name())));
      case "u":
        return userDefined(false);
      case "U":
      case "d":
        return dumped();
      // A subclass of String, Array or Hash, or an object extended by a module: the contents are what matters.
      case "C":
      case "e":
        name();
        return value();
      case "c":
      case "m":
      case "M":
        return numbered(chunk().toString());
      default:
        throw reader.unexpected();
    }
  }

  function value(): Value {
    budget.spendItems(1);
    budget.enter();
    const type = reader.text(1, "latin1");
    if (type === "I" && reader.peek() === 0x49) throw reader.unexpected();
    const found = read(type);
    budget.leave();
    return found;
  }

  const whole = value();
  reader.end();
  return whole;
}
