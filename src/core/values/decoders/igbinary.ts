import { ObjectFields, textOrBytes, type Value } from "./graph.ts";
import { finishPhpValue } from "./php-classes.ts";
import { type Budget, ByteReader, CONTAINER_ITEMS, damaged, referenced } from "./reader.ts";

/** Most types come as three in a row, followed by a size or an index of 1, 2 or 4 bytes. These are the first of each. */
const [REFERENCE, STRING_ID, STRING, ARRAY, OBJECT, OBJECT_ID, CUSTOM, OBJECT_REFERENCE] = [
  0x01, 0x0e, 0x11, 0x14, 0x17, 0x1a, 0x1d, 0x22,
];
const [NULL, FALSE, TRUE, DOUBLE, EMPTY_STRING, MAKE_REFERENCE, ENUM_CASE] = [0x00, 0x04, 0x05, 0x0c, 0x0d, 0x25, 0x27];

export function readIgbinary(bytes: Buffer, budget: Budget): Value {
  const reader = new ByteReader(bytes, 4);
  const strings: (string | Buffer)[] = [];
  const references: Value[] = [];
  const isOf = (type: number, first: number): boolean => type >= first && type < first + 3;
  const sizeOf = (type: number, first: number): number => reader.uintBE(1 << (type - first));

  function newString(length: number): string | Buffer {
    const text = textOrBytes(reader.take(length));
    strings.push(text);
    return text;
  }

  function scalar(type: number): Value {
    budget.spendItems(1);
    if (isOf(type, STRING)) return newString(sizeOf(type, STRING));
    if (isOf(type, STRING_ID)) return referenced(strings[sizeOf(type, STRING_ID)]);
    // Integers alternate between positive and negative.
    if (type >= 0x06 && type <= 0x0b) return reader.uintBE(1 << ((type - 0x06) >> 1)) * (type % 2 ? -1 : 1);
    if (type === 0x20 || type === 0x21) return reader.uint64BE() * (type % 2 ? -1n : 1n);
    if (type === DOUBLE) return reader.doubleBE();
    if (type === EMPTY_STRING) return "";
    if (type === FALSE || type === TRUE) return type === TRUE;
    if (type === NULL) return null;
    throw reader.unexpected();
  }

  function members(fields: ObjectFields, type: number): ObjectFields {
    budget.spendItems(CONTAINER_ITEMS);
    references.push(fields);
    if (type === ENUM_CASE) {
      const name = scalar(reader.byte());
      if (typeof name !== "string") throw reader.unexpected();
      fields.plain = `${fields.className}::${name}`;
      return fields;
    }
    if (isOf(type, CUSTOM)) return fields.add("$data", reader.take(sizeOf(type, CUSTOM)));
    if (!isOf(type, ARRAY)) throw reader.unexpected();
    budget.enter();
    for (let count = sizeOf(type, ARRAY); count > 0; count--) {
      const name = scalar(reader.byte());
      // A null stands for a property that was left out.
      if (name !== null) fields.add(name, value(reader.byte()));
    }
    budget.leave();
    return finishPhpValue(fields);
  }

  function object(className: string | Buffer): ObjectFields {
    if (typeof className !== "string") throw damaged("a class has no name");
    return members(new ObjectFields(className), reader.byte());
  }

  function value(type: number): Value {
    if (isOf(type, ARRAY)) return members(new ObjectFields(), type);
    if (isOf(type, OBJECT)) return object(newString(sizeOf(type, OBJECT)));
    if (isOf(type, OBJECT_ID)) return object(referenced(strings[sizeOf(type, OBJECT_ID)]));
    const first = isOf(type, REFERENCE) ? REFERENCE : isOf(type, OBJECT_REFERENCE) ? OBJECT_REFERENCE : undefined;
    if (first) {
      budget.spendItems(1);
      return referenced(references[sizeOf(type, first)]);
    }
    if (type !== MAKE_REFERENCE) return scalar(type);
    const inner = reader.byte();
    if (inner === MAKE_REFERENCE) throw reader.unexpected();
    const target = value(inner);
    // Arrays and objects are numbered anyway.
    const isNumbered = target instanceof ObjectFields || isOf(inner, REFERENCE) || isOf(inner, OBJECT_REFERENCE);
    if (!isNumbered) references.push(target);
    return target;
  }

  const whole = value(reader.byte());
  reader.end();
  return whole;
}
