import { isUtf8 } from "node:buffer";
import { ObjectFields, plainOf, type Value } from "./graph.ts";
import { type ClassData, JAVA_CLASSES } from "./java-classes.ts";
import { type Budget, ByteReader, CONTAINER_ITEMS, damaged, referenced } from "./reader.ts";

const [NULL, REFERENCE, CLASS_DESC, OBJECT, STRING, ARRAY, CLASS, BLOCK, END_BLOCK] = [
  0x70, 0x71, 0x72, 0x73, 0x74, 0x75, 0x76, 0x77, 0x78,
];
const [RESET, LONG_BLOCK, LONG_STRING, PROXY_DESC, ENUM] = [0x79, 0x7a, 0x7c, 0x7d, 0x7e];
const [WRITES_ITSELF, EXTERNALIZABLE, WRITES_BLOCKS] = [0x01, 0x04, 0x08];
const FIRST_HANDLE = 0x7e0000;
const NO_BYTES = Buffer.alloc(0);

class ClassDescription {
  flags = 0;
  fields: { type: string; name: string }[] = [];
  /** Superclasses first, and itself last. Empty until it is read to its end. */
  ancestry: ClassDescription[] = [];

  constructor(readonly name: string) {}
}

/** Java writes U+0000 in two bytes, and each half of a surrogate pair in three. */
function modifiedUtf8(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const reader = new ByteReader(bytes);
  const units = Buffer.alloc(bytes.length * 2);
  let size = 0;
  while (reader.left > 0) {
    const first = reader.byte();
    if (first >= 0xf0 || (first & 0xc0) === 0x80) throw damaged("a string is not text");
    let unit = first < 0x80 ? first : ((first & 0x1f) << 6) | (reader.byte() & 0x3f);
    if (first >= 0xe0) unit = (unit << 6) | (reader.byte() & 0x3f);
    size = units.writeUInt16LE(unit, size);
  }
  return units.toString("utf16le", 0, size);
}

/** The stream of ObjectOutputStream. It describes every class, so none has to be known or loaded. */
export function readJava(bytes: Buffer, budget: Budget): Value {
  const reader = new ByteReader(bytes, 4);
  const handles: (Value | ClassDescription)[] = [];
  const utf = (): string => modifiedUtf8(reader.take(reader.uintBE(2)));
  const earlier = (): Value | ClassDescription => referenced(handles[reader.uintBE(4) - FIRST_HANDLE]);

  function numbered<T extends Value | ClassDescription>(item: T): T {
    if (typeof item === "object") budget.spendItems(CONTAINER_ITEMS);
    handles.push(item);
    return item;
  }

  function description(tag: number = reader.byte()): ClassDescription | undefined {
    if (tag === NULL) return undefined;
    if (tag === REFERENCE) {
      const known = earlier();
      if (known instanceof ClassDescription) return known;
    }
    if (tag !== CLASS_DESC && tag !== PROXY_DESC) throw reader.unexpected();
    budget.enter();
    const described = numbered(new ClassDescription(tag === CLASS_DESC ? utf() : "java.lang.reflect.Proxy"));
    if (tag === PROXY_DESC) for (let count = reader.uintBE(4); count > 0; count--) utf();
    else {
      reader.skip(8);
      described.flags = reader.byte();
      for (let count = reader.uintBE(2); count > 0; count--) {
        budget.spendItems(CONTAINER_ITEMS);
        const type = reader.text(1, "latin1");
        described.fields.push({ type, name: utf() });
        if (type === "L" || type === "[") value();
      }
    }
    contents(END_BLOCK);
    described.ancestry = [...(description()?.ancestry ?? []), described];
    budget.spendItems(described.ancestry.length);
    budget.leave();
    return described;
  }

  /** Raw blocks and objects, up to a closing tag or the end of the stream. */
  function contents(closing: number | undefined): Pick<ClassData, "raw" | "objects"> {
    const blocks: Buffer[] = [];
    const objects: Value[] = [];
    for (let tag = reader.peek(); tag !== closing; tag = reader.peek()) {
      if (tag === BLOCK || tag === LONG_BLOCK) {
        budget.spendItems(CONTAINER_ITEMS);
        blocks.push(reader.take(reader.uintBE(reader.byte() === BLOCK ? 1 : 4)));
      } else if (tag === RESET) {
        reader.byte();
        handles.length = 0;
      } else objects.push(value());
    }
    if (closing !== undefined) reader.byte();
    return { raw: blocks.length > 1 ? Buffer.concat(blocks) : (blocks[0] ?? NO_BYTES), objects };
  }

  function typed(type: string | undefined): Value {
    if (type === "L" || type === "[") return value();
    budget.spendItems(1);
    if (type === "I") return reader.intBE(4);
    if (type === "J") return reader.int64BE();
    if (type === "Z") return reader.byte() !== 0;
    if (type === "D") return reader.doubleBE();
    if (type === "F") return reader.floatBE();
    if (type === "B") return reader.intBE(1);
    if (type === "S") return reader.intBE(2);
    if (type === "C") return String.fromCharCode(reader.uintBE(2));
    throw damaged("a field has no type");
  }

  function classData({ fields: declared, flags }: ClassDescription): ClassData {
    budget.spendItems(2);
    const fields = new ObjectFields();
    if (flags & EXTERNALIZABLE && !(flags & WRITES_BLOCKS)) throw damaged("only its own class knows where it ends");
    for (const { type, name } of declared) fields.add(name, typed(type));
    if (flags & (WRITES_ITSELF | EXTERNALIZABLE)) return { fields, ...contents(END_BLOCK) };
    return { fields, raw: NO_BYTES, objects: [] };
  }

  function object(described: ClassDescription): ObjectFields {
    const shown = numbered(new ObjectFields(described.name));
    let plain: Value | undefined;
    for (const each of described.flags & EXTERNALIZABLE ? [described] : described.ancestry) {
      const data = classData(each);
      const converted = JAVA_CLASSES.get(each.name)?.(data, plain);
      if (converted !== undefined) {
        plain = converted;
        // Many objects can refer to the same bytes or array, and each makes its own copy.
        const copied = data.fields.get("magnitude") ?? plain;
        const isSized = copied instanceof Buffer || Array.isArray(copied) || typeof copied === "string";
        budget.spendItems(isSized ? copied.length >> 2 : 0);
      } else if (plain === undefined || !each.name.startsWith("java.")) {
        shown.addAll(data.fields);
        const written = data.raw.length > 0 ? [data.raw, ...data.objects] : data.objects;
        if (written.length > 0) shown.add(`$written by ${each.name}`, written);
      }
    }
    if (plain !== undefined && described.name.startsWith("java.")) shown.plain = plainOf(plain);
    else if (plain !== undefined) shown.add("$value", plain);
    return shown;
  }

  function array({ name }: ClassDescription): Value {
    const count = reader.uintBE(4);
    if (name === "[B") return numbered(reader.take(count));
    if (name === "[C") {
      const units = Buffer.from(reader.take(count * 2));
      return numbered(units.swap16().toString("utf16le"));
    }
    const items = numbered<Value[]>([]);
    while (items.length < count) items.push(typed(name[1]));
    return items;
  }

  function read(tag: number): Value | ClassDescription {
    if (tag === NULL) return null;
    if (tag === REFERENCE) return earlier();
    if (tag === STRING) return numbered(utf());
    if (tag === LONG_STRING) return numbered(modifiedUtf8(reader.take(Number(reader.int64BE()))));
    if (tag === CLASS_DESC || tag === PROXY_DESC) return referenced(description(tag));
    if (tag !== OBJECT && tag !== ARRAY && tag !== CLASS && tag !== ENUM) throw reader.unexpected();
    const described = referenced(description());
    if (tag === OBJECT) return object(described);
    if (tag === ARRAY) return array(described);
    if (tag === CLASS) return numbered(described.name);
    const at = handles.push(null) - 1;
    const constant = value();
    handles[at] = constant;
    return constant;
  }

  function value(): Value {
    budget.spendItems(1);
    budget.enter();
    const found = read(reader.byte());
    budget.leave();
    return found instanceof ClassDescription ? found.name : found;
  }

  const { raw, objects } = contents(undefined);
  const all = raw.length > 0 ? [raw, ...objects] : objects;
  if (all.length === 0) throw damaged("it ends too early");
  return all.length === 1 ? (all[0] ?? null) : all;
}
