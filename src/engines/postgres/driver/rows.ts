import type { ClientBase, Connection } from "pg";
import { Failure } from "../../../core/failure.ts";
import { cutText, jsonBytes } from "../../../core/truncate.ts";
import type { Masks } from "../../../core/values/masks.ts";
import type { Cell, Rows } from "../dialect.ts";
import { maskRow } from "../masked-rows.ts";
import type { Redact } from "../secrets.ts";

/** `pages` stops at the limit. `all` asks for every row at once. `drain` must also run the statement to its end. */
export type Fetch = { maxBytes: number; mask: Redact; masks?: Masks; mode: "pages" | "all" | "drain" };

const PORTAL = "mcp_rows";
const FIRST_PAGE = 100;
/** pg holds a whole row in memory, so the connection is dropped when this much has come for nothing. */
const MAX_UNUSED_BYTES = 16 * 1024 * 1024;
const CUT_MARK_BYTES = 55;

type Handlers = { onColumns?(names: string[]): void; onRow?(row: Cell[]): void };

/** One round trip of the extended protocol. It gives the command tag, or nothing if the portal has more rows. */
function exchange(client: ClientBase, send: (wire: Connection) => void, on: Handlers): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    let tag: string | undefined;
    client.query({
      submit(wire: Connection) {
        wire.stream.cork();
        send(wire);
        wire.sync();
        wire.stream.uncork();
      },
      handleRowDescription: ({ fields }: { fields: { name: string }[] }) => on.onColumns?.(fields.map((f) => f.name)),
      handleDataRow: ({ fields }: { fields: Cell[] }) => on.onRow?.(fields),
      handleCommandComplete({ text }: { text: string }) {
        tag = text;
      },
      handlePortalSuspended() {},
      handleReadyForQuery: () => resolve(tag),
      handleError: reject,
    });
  });
}

/** Has the server parse the text without running it. It refuses more than one statement. */
export async function proveSingle(client: ClientBase, text: string): Promise<void> {
  await exchange(client, (wire) => wire.parse({ text, name: "", types: [] }, true), {});
}

/** Cuts the longest values of a row that is too large by itself. Short values stay whole. */
function cutRow(row: Cell[], maxBytes: number, result: Rows): Cell[] {
  const bySize = row.map((cell, column) => ({ column, bytes: jsonBytes(cell) })).sort((a, b) => a.bytes - b.bytes);
  let room = maxBytes;
  bySize.forEach(({ column, bytes }, done) => {
    const share = Math.floor(room / (row.length - done));
    const cell = row[column];
    if (bytes > Math.max(share, CUT_MARK_BYTES) && cell) {
      row[column] = cutText(cell, Infinity, share - CUT_MARK_BYTES);
      const pairs = cell.length - cell.replace(/[\udc00-\udfff]/g, "").length;
      result.cutValues.push({ column, value_original_length: cell.length - pairs });
    }
    room -= Math.min(bytes, share) + 1;
  });
  return row;
}

/** Sends one statement by the extended protocol, and keeps its rows, as text, up to `maxBytes` of JSON. */
export async function fetchRows(client: ClientBase, text: string, fetch: Fetch): Promise<Rows> {
  const { maxBytes, mask, masks, mode } = fetch;
  const result: Rows = { columns: [], rows: [], finished: true, cutValues: [], redacted: false, tag: "" };
  let room = maxBytes;
  let unused = 0;
  const handlers: Handlers = {
    onColumns(names) {
      result.columns = names;
      room -= jsonBytes(names);
    },
    onRow(cells) {
      if (result.finished || mode === "drain") unused = 0;
      if (!result.finished) return;
      const redacted = cells.map((cell) => cell && mask(cell));
      const row = masks?.isOn ? maskRow(redacted, result.columns, masks) : redacted;
      const bytes = jsonBytes(row) + 1;
      if (bytes <= room || result.rows.length === 0) {
        result.redacted ||= redacted.some((cell, column) => cell !== cells[column]);
        result.rows.push(bytes <= room ? row : cutRow(row, room, result));
      } else result.finished = false;
      room -= bytes;
    },
  };
  const { stream } = (client as unknown as { connection: Connection }).connection;
  const watch = (chunk: Buffer): void => {
    unused += chunk.length;
    if (unused > MAX_UNUSED_BYTES) stream.destroy();
  };
  const execute = (wire: Connection, rows: number): void => wire.execute({ portal: PORTAL, rows: String(rows) }, true);
  const start = (wire: Connection): void => {
    wire.close({ type: "P", name: PORTAL }, true);
    wire.parse({ text, name: "", types: [] }, true);
    wire.bind({ portal: PORTAL }, true);
    wire.describe({ type: "P", name: PORTAL }, true);
    execute(wire, mode === "pages" ? FIRST_PAGE : 0);
  };

  stream.on("data", watch);
  try {
    let tag = await exchange(client, start, handlers);
    while (tag === undefined && result.finished) {
      const likelyToFit = Math.max(0, Math.floor((room * result.rows.length) / (maxBytes - room)));
      tag = await exchange(client, (wire) => execute(wire, likelyToFit + 1), handlers);
    }
    return { ...result, tag: tag ?? "" };
  } catch (error) {
    if (unused <= MAX_UNUSED_BYTES) throw error;
    if (mode !== "drain" && result.rows.length > 0) return { ...result, finished: false };
    throw new Failure("refused", "A row is larger than 16 MB. Nothing changed.", "Select a part, as in left(x, 1000).");
  } finally {
    stream.off("data", watch);
  }
}
