import { integerOf, ObjectFields, plainOf, textOrBytes, type Value } from "./graph.ts";
import { finishPythonObject, PYTHON_CLASSES } from "./pickle-classes.ts";
import { type Budget, ByteReader, CONTAINER_ITEMS, damaged, referenced } from "./reader.ts";

const MAX_NAME_CHARS = 500;
const MAX_DIGITS = 10_000;
const PYTHON_2_MODULES = new Map([
  ["__builtin__", "builtins"],
  ["copy_reg", "copyreg"],
]);
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

function nameOf(value: Value | undefined): string {
  const name = plainOf(value);
  if (typeof name !== "string" || name.length > MAX_NAME_CHARS) throw damaged("a class has no name");
  return name;
}

function listOf(value: Value | undefined): Value[] {
  if (!Array.isArray(value)) throw damaged("a list is missing");
  return value;
}

function fieldsOf(value: Value): ObjectFields {
  if (!(value instanceof ObjectFields)) throw damaged("an object is missing");
  return value;
}

function decimalOf(line: string): Value {
  if (line === "00" || line === "01") return line === "01";
  if (!/^-?\d+L?$/.test(line) || line.length > MAX_DIGITS) throw damaged("a number is not one");
  return line.length < 15 ? Number.parseInt(line, 10) : BigInt(line.replace("L", ""));
}

function floatOf(line: string): number {
  const value = Number(line.replace("inf", "Infinity"));
  if (line === "" || (Number.isNaN(value) && line !== "nan")) throw damaged("a number is not one");
  return value;
}

/** The repr of a Python 2 string. */
function unquoted(line: string): Value {
  if (!/^(['"]).*\1$/s.test(line)) throw damaged("a string has no quotes");
  const text = line
    .slice(1, -1)
    .replace(/\\(?:x([\da-f]{2})|(.))/gs, (_, hex, other) =>
      hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (ESCAPES[other] ?? other),
    );
  return textOrBytes(Buffer.from(text, "latin1"));
}

function unescaped(line: string): string {
  return line.replace(/\\(?:u([\da-f]{4})|U(000[\da-f]{5}|0010[\da-f]{4}))/g, (_, short, long) =>
    String.fromCodePoint(Number.parseInt(short ?? long, 16)),
  );
}

/** Follows the stack machine of protocols 0 to 5. Where Python would call a class, this notes its name and arguments. */
export function readPickle(bytes: Buffer, budget: Budget): Value {
  const reader = new ByteReader(bytes);
  const stack: Value[] = [];
  const marks: number[] = [];
  const memo = new Map<number, Value>();

  function top(): Value {
    const value = stack.length > (marks.at(-1) ?? 0) ? stack[stack.length - 1] : undefined;
    if (value === undefined) throw reader.unexpected();
    return value;
  }

  function pop(): Value {
    const value = top();
    stack.pop();
    return value;
  }

  function container<T>(value: T): T {
    budget.spendItems(CONTAINER_ITEMS);
    return value;
  }

  function last(count: number): Value[] {
    if (stack.length - count < (marks.at(-1) ?? 0)) throw reader.unexpected();
    return container(stack.splice(stack.length - count));
  }

  function sinceMark(): Value[] {
    const mark = marks.pop();
    if (mark === undefined) throw reader.unexpected();
    return container(stack.splice(mark));
  }

  function global(module: Value | undefined, name: Value | undefined): string {
    return `${PYTHON_2_MODULES.get(nameOf(module)) ?? nameOf(module)}.${nameOf(name)}`;
  }

  function call(callable: Value | undefined, args: Value[]): Value {
    budget.spendItems(CONTAINER_ITEMS * 2);
    const name = nameOf(callable);
    const [first, second, state = null] = args;
    if (name === "builtins.getattr" && typeof first === "string") return global(first, second);
    if (name === "copyreg._reconstructor") return objectOf(nameOf(first), state === null ? [] : [state]);
    return PYTHON_CLASSES.get(name)?.(args, budget) ?? objectOf(name, args);
  }

  function objectOf(className: string, args: Value[]): ObjectFields {
    return args.length > 0 ? new ObjectFields(className).add("$args", args) : new ObjectFields(className);
  }

  function append(items: Value[]): void {
    let list = top();
    if (list instanceof ObjectFields) {
      if (list.names.at(-1) !== "$items") list.add("$items", container([]));
      list = list.values.at(-1) ?? null;
    }
    for (const item of items) listOf(list).push(item);
  }

  function setState(state: Value): void {
    const object = top();
    // What stands as a plain value has no place for attributes.
    if (!(object instanceof ObjectFields)) return;
    // An object with __slots__ has two maps.
    const parts = Array.isArray(state) && state.length === 2 ? state : [state];
    const maps = parts.filter((part) => part instanceof ObjectFields && part.className === undefined && !part.plain);
    if (maps.length < parts.filter((part) => part !== null).length) object.add("$state", state);
    else {
      for (const map of maps.map(fieldsOf)) {
        budget.spendItems(map.names.length * 2);
        object.addAll(map);
      }
    }
    finishPythonObject(object);
  }

  const size8 = (): number => Number(reader.int64LE());
  const line = (): string => reader.until("\n");
  const long = (size: number): bigint => integerOf(reader.take(size).toReversed(), true);

  /** The value that an opcode pushes, if any. */
  // biome-ignore format: one opcode a line reads as a table
  function step(opcode: number): Value | undefined {
    switch (opcode) {
      case 0x94: return void memo.set(memo.size, top()); // MEMOIZE
      case 0x8c: return reader.text(reader.byte()); // SHORT_BINUNICODE
      case 0x58: return reader.text(reader.uintLE(4)); // BINUNICODE
      case 0x8d: return reader.text(size8()); // BINUNICODE8
      case 0x56: return unescaped(line()); // UNICODE
      case 0x53: return unquoted(line()); // STRING
      case 0x55: return textOrBytes(reader.take(reader.byte())); // SHORT_BINSTRING
      case 0x54: return textOrBytes(reader.take(reader.uintLE(4))); // BINSTRING
      case 0x43: return container(reader.take(reader.byte())); // SHORT_BINBYTES
      case 0x42: return container(reader.take(reader.uintLE(4))); // BINBYTES
      case 0x8e: case 0x96: return container(reader.take(size8())); // BINBYTES8, BYTEARRAY8
      case 0x4e: return null; // NONE
      case 0x88: return true; // NEWTRUE
      case 0x89: return false; // NEWFALSE
      case 0x4b: return reader.byte(); // BININT1
      case 0x4d: return reader.uintLE(2); // BININT2
      case 0x4a: return reader.intLE(4); // BININT
      case 0x8a: return long(reader.byte()); // LONG1
      case 0x8b: return long(reader.uintLE(4)); // LONG4
      case 0x49: case 0x4c: return decimalOf(line()); // INT, LONG
      case 0x47: return reader.doubleBE(); // BINFLOAT
      case 0x46: return floatOf(line()); // FLOAT
      case 0x28: return void marks.push(stack.length); // MARK
      case 0x5d: case 0x29: case 0x8f: return container([]); // EMPTY_LIST, EMPTY_TUPLE, EMPTY_SET
      case 0x6c: case 0x74: case 0x91: return sinceMark(); // LIST, TUPLE, FROZENSET
      case 0x85: case 0x86: case 0x87: return last(opcode - 0x84); // TUPLE1 to TUPLE3
      case 0x7d: return container(new ObjectFields()); // EMPTY_DICT
      case 0x64: return new ObjectFields().addPairs(sinceMark()); // DICT
      case 0x61: return void append([pop()]); // APPEND
      case 0x65: case 0x90: return void append(sinceMark()); // APPENDS, ADDITEMS
      case 0x73: case 0x75: { // SETITEM, SETITEMS
        const pairs = opcode === 0x73 ? last(2) : sinceMark();
        if (pairs.length % 2) throw reader.unexpected();
        return void fieldsOf(top()).addPairs(pairs);
      }
      case 0x71: return void memo.set(reader.byte(), top()); // BINPUT
      case 0x72: return void memo.set(reader.uintLE(4), top()); // LONG_BINPUT
      case 0x70: return void memo.set(Number(decimalOf(line())), top()); // PUT
      case 0x68: return referenced(memo.get(reader.byte())); // BINGET
      case 0x6a: return referenced(memo.get(reader.uintLE(4))); // LONG_BINGET
      case 0x67: return referenced(memo.get(Number(decimalOf(line())))); // GET
      case 0x63: return global(reader.until("\n", "utf8"), reader.until("\n", "utf8")); // GLOBAL
      case 0x93: { // STACK_GLOBAL
        const [module, name] = last(2);
        return global(module, name);
      }
      case 0x52: case 0x81: case 0x92: { // REDUCE, NEWOBJ, NEWOBJ_EX
        const [callable, args, keywords] = last(opcode === 0x92 ? 3 : 2);
        const object = call(callable, listOf(args));
        return keywords && object instanceof ObjectFields ? object.add("$kwargs", keywords) : object;
      }
      case 0x69: return call(global(line(), line()), sinceMark()); // INST
      case 0x6f: { // OBJ
        const [callable, ...args] = sinceMark();
        return call(callable, args);
      }
      case 0x62: return void setState(pop()); // BUILD
      case 0x50: case 0x51: return container(new ObjectFields().add("$persistent_id", opcode === 0x50 ? line() : pop()));
      case 0x30: return void (stack.length === marks.at(-1) ? marks.pop() : pop()); // POP
      case 0x31: return void sinceMark(); // POP_MARK
      case 0x32: return top(); // DUP
      case 0x80: return void reader.byte(); // PROTO
      case 0x95: return void reader.skip(8); // FRAME
      default: throw reader.unexpected();
    }
  }

  for (let opcode = reader.byte(); opcode !== 0x2e; opcode = reader.byte()) {
    budget.spendItems(1);
    const value = step(opcode);
    if (value !== undefined) stack.push(value);
  }
  reader.end();
  if (stack.length !== 1 || marks.length > 0) throw damaged("it does not end with one value");
  return pop();
}
