/** One argument of a command. A string is sent as UTF-8. */
export type Arg = string | Buffer;
export type Command = Arg[];

/** A reply as it came: text is a Buffer, an integer is its decimal string, and the server's error is an Error. */
export type Resp = Buffer | string | null | Error | Resp[];

/** A DUMP payload ends with its RDB version and a CRC-64 of all its bytes. */
export const DUMP_FOOTER_BYTES = 10;

export function bytesOf(arg: Arg): Buffer {
  return typeof arg === "string" ? Buffer.from(arg) : arg;
}
