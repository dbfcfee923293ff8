import { ObjectFields, textOrBytes, type Value } from "./graph.ts";
import { finishPhpValue } from "./php-classes.ts";
import { type Budget, ByteReader, CONTAINER_ITEMS, damaged, referenced, Undecodable } from "./reader.ts";

/** The text of `serialize()`, or a session: `name|value` for each of its variables. */
export function readPhp(bytes: Buffer, budget: Budget): Value {
  const reader = new ByteReader(bytes);
  /** References count the values before them, from 1. */
  const slots: Value[] = [null];

  function integer(end: string): number | bigint {
    const digits = reader.until(end);
    if (!/^[-+]?\d{1,20}$/.test(digits)) throw damaged("a number is not one");
    return digits.length < 16 ? Number(digits) : BigInt(digits);
  }

  function float(): number {
    const text = reader.until(";");
    const value = Number(text.replace("INF", "Infinity"));
    if (text === "" || (Number.isNaN(value) && text !== "NAN")) throw damaged("a number is not one");
    return value;
  }

  function quoted(end: string): string | Buffer {
    const length = Number(integer(":"));
    reader.expect('"');
    const text = textOrBytes(reader.take(length));
    reader.expect(`"${end}`);
    return text;
  }

  function members(fields: ObjectFields): ObjectFields {
    budget.spendItems(CONTAINER_ITEMS);
    budget.enter();
    slots.push(fields);
    const count = integer(":");
    reader.expect("{");
    while (fields.names.length < count) fields.add(scalar(reader.text(2, "latin1")), value());
    reader.expect("}");
    budget.leave();
    return finishPhpValue(fields);
  }

  /** A class that serialises itself usually calls `serialize` again, and those values are counted too. */
  function custom(fields: ObjectFields): ObjectFields {
    budget.spendItems(CONTAINER_ITEMS);
    slots.push(fields);
    const length = Number(integer(":"));
    reader.expect("{");
    const start = reader.skip(length);
    const end = reader.at;
    const slotCount = slots.length;
    reader.at = start;
    let data: Value | undefined;
    try {
      data = budget.fromTop(() => {
        budget.enter();
        return value();
      });
    } catch (error) {
      if (!(error instanceof Undecodable) || error.reason === "too_large") throw error;
    }
    if (data === undefined || reader.at !== end) {
      // What the attempt read is charged, since it may be read again.
      budget.spendBytes(Math.max(reader.at - start, 0));
      slots.length = slotCount;
      data = bytes.subarray(start, end);
    }
    reader.at = end;
    reader.expect("}");
    return fields.add("$data", data);
  }

  function scalar(type: string): Value {
    budget.spendItems(1);
    if (type === "s:") return quoted(";");
    if (type === "i:") return integer(";");
    if (type === "d:") return float();
    if (type === "b:") return integer(";") !== 0;
    if (type === "N;") return null;
    if (type === "E:") return String(quoted(";")).replace(":", "::");
    throw reader.unexpected();
  }

  function value(): Value {
    const type = reader.text(2, "latin1");
    if (type === "a:") return members(new ObjectFields());
    if (type === "O:") return members(new ObjectFields(String(quoted(":"))));
    if (type === "C:") return custom(new ObjectFields(String(quoted(":"))));
    const found = type === "r:" || type === "R:" ? referenced(slots[Number(integer(";"))]) : scalar(type);
    if (type !== "R:") slots.push(found);
    return found;
  }

  if (/^(N;|[abidsOCE]:)/.test(bytes.toString("latin1", 0, 2))) {
    const whole = value();
    reader.end();
    return whole;
  }
  const session = new ObjectFields();
  while (reader.left > 0) session.add(reader.until("|", "utf8"), value());
  return session;
}
