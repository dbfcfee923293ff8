import { isPlainText } from "./binary.ts";
import { ObjectFields, type Value } from "./graph.ts";
import { type Budget, ByteReader, CONTAINER_ITEMS, damaged, Undecodable } from "./reader.ts";

/** Bits of evidence, counted as for MessagePack. Writers put fields in order, and schemas number them from 1. */
const ENOUGH_EVIDENCE = 11;
const ENOUGH_INSIDE = 5;
const MAX_FIELD_NUMBER = 2 ** 29 - 1;
/** Each level reads its bytes again to see whether they are text. */
const MAX_MESSAGE_DEPTH = 24;
const [VARINT, FIXED64, BYTES, FIXED32] = [0, 1, 2, 5];

type ValueWithEvidence = { value: Value; evidence: number };

/** The bits alone do not say whether they are a float or an integer. A float of everyday size is rarely an accident. */
function fixedOf(bytes: Buffer): ValueWithEvidence {
  const reader = new ByteReader(Buffer.from(bytes).reverse());
  const float = bytes.length === 8 ? reader.doubleBE() : reader.floatBE();
  const isFloat = Math.abs(float) > 1e-6 && Math.abs(float) < 1e15;
  if (bytes.length === 8)
    return isFloat ? { value: float, evidence: 4 } : { value: bytes.readBigInt64LE(), evidence: 0 };
  const value = isFloat
    ? new ObjectFields().add("float", float).add("integer", bytes.readInt32LE())
    : bytes.readInt32LE();
  return { value, evidence: 0 };
}

function contentOf(bytes: Buffer, budget: Budget, depth: number): ValueWithEvidence {
  const isText = isPlainText(bytes);
  if (!isText) budget.spendItems(CONTAINER_ITEMS);
  // Field 1 of a message starts with the byte of a new line.
  if ((!isText || bytes[0] === 0x0a) && depth < MAX_MESSAGE_DEPTH) {
    try {
      const message = messageOf(bytes, budget, depth + 1);
      if (message.evidence >= ENOUGH_INSIDE) return message;
    } catch (error) {
      if (!(error instanceof Undecodable) || error.reason === "too_large") throw error;
    }
  }
  return isText ? { value: bytes.toString(), evidence: 1 + 1.4 * bytes.length } : { value: bytes, evidence: 1 };
}

function messageOf(bytes: Buffer, budget: Budget, depth: number): ValueWithEvidence {
  const reader = new ByteReader(bytes);
  const found = new Map<number, Value[]>();
  let evidence = 0;
  budget.spendItems(CONTAINER_ITEMS * 2);
  for (let previous = 0; reader.left > 0; ) {
    budget.spendItems(2);
    const tag = Number(reader.varint());
    const [number, type] = [Math.floor(tag / 8), tag % 8];
    if (number < 1 || number > MAX_FIELD_NUMBER) throw reader.unexpected();
    let field: ValueWithEvidence;
    if (type === VARINT) {
      const value = reader.varint();
      field = { value: typeof value === "bigint" ? BigInt.asIntN(64, value) : value, evidence: value ? 1 : -3 };
    } else if (type === BYTES) field = contentOf(reader.take(Number(reader.varint())), budget, depth);
    else if (type === FIXED64 || type === FIXED32) field = fixedOf(reader.take(type === FIXED64 ? 8 : 4));
    else throw reader.unexpected();
    const step = number - previous;
    evidence += field.evidence + (step < 0 ? -8 : step === 0 ? 3 : Math.max(5 - 2 * Math.log2(step), -6));
    previous = number;
    if (!found.get(number)?.push(field.value)) found.set(number, [field.value]);
  }
  const value = new ObjectFields();
  for (const [number, values] of found) value.add(String(number), values.length > 1 ? values : (values[0] ?? null));
  return { value, evidence };
}

/** Without a schema: an object by field number, in which a repeated field is a list. */
export function readProtobuf(bytes: Buffer, budget: Budget, isGuess: boolean): Value {
  const { value, evidence } = messageOf(bytes, budget, 0);
  if (isGuess && (evidence < ENOUGH_EVIDENCE || !bytes.some((byte) => byte < 0x20 && byte !== 0x0a && byte !== 0x0d))) {
    throw damaged("it could as well be text or random bytes");
  }
  return value;
}

/** The top-level fields as they are stored, for a caller that knows the schema. A repeated field gives its last. */
export function protobufFields(bytes: Buffer): Map<number, number | bigint | Buffer> | undefined {
  const reader = new ByteReader(bytes);
  const fields = new Map<number, number | bigint | Buffer>();
  try {
    while (reader.left > 0) {
      const tag = Number(reader.varint());
      const type = tag % 8;
      const size = type === BYTES ? Number(reader.varint()) : type === FIXED64 ? 8 : type === FIXED32 ? 4 : -1;
      fields.set(Math.floor(tag / 8), type === VARINT ? reader.varint() : reader.take(size));
    }
    return fields;
  } catch {
    return undefined;
  }
}
