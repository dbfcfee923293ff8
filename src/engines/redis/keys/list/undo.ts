import { readDump } from "../../dump/read-dump.ts";
import { digestInOrder } from "../digest.ts";
import type { UndoRow } from "../undo-row.ts";
import { LIST_RECORDERS } from "./record.ts";
import { pushAll, reverseList } from "./reverse.ts";

export const listUndo: UndoRow = {
  digest(dump) {
    const dumped = readDump(dump);
    return dumped?.type === "list" ? { digest: digestInOrder(dumped.items).toString(36) } : undefined;
  },
  recorders: LIST_RECORDERS,
  reverse: (edits, undoing) =>
    reverseList(
      edits.filter((edit) => edit.kind === "list"),
      undoing,
    ),
  copy: (edit, key) => (edit.kind === "list" ? pushAll(key, "tail", edit.removed) : []),
};
