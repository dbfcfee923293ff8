import * as v from "valibot";
import { jsonText, listOf, text } from "../../../core/schema.ts";
import type { Reply } from "../../../core/tool.ts";
import type { RavenTool } from "../dialect.ts";
import { isSameIndex, KEPT } from "../guard/index-definition.ts";
import { compact, isSameJson, objectArgument, without } from "../json.ts";
import type { ReadOperation } from "../operations.ts";
import { describeChange, roomFor } from "./diff.ts";
import { get } from "./fetch.ts";
import { previewAndWrite } from "./preview-and-write.ts";

/** The server reports these, and they are no part of what a put says. */
const REPORTED = ["Type", "SourceType", "State", "LockMode"];

export const putIndex: RavenTool[] = previewAndWrite({
  name: "put_index",
  does: "creating or replacing a RavenDB index",
  details: "JavaScript indexes only.",
  input: {
    name: text("Such as Orders/ByCompany"),
    maps: listOf(text(), "Such as map('Orders', o => ({ Company: o.Company }))", 1),
    reduce: v.optional(text("Such as groupBy(x => x.Company).aggregate(g => ({ Company: g.key, Count: ... }))")),
    fields: v.optional(jsonText('Field options, such as {"Name":{"Indexing":"Search"}}. Default: the present ones')),
  },
  async plan({ name, maps, reduce, fields }, call) {
    const namesakes = async (read: ReadOperation): Promise<Reply[]> =>
      ((await get({ read }, "indexes")).Results ?? []).filter((each) => isSameIndex(each.Name, name));
    const replaces = await namesakes(call.read);
    const old = replaces.find((each) => each.Name === name);
    const definition = compact({
      Name: name,
      ...Object.fromEntries(KEPT.map((key) => [key, old?.[key] ?? null])),
      Reduce: reduce || null,
      Maps: maps,
      Fields: fields ? objectArgument("fields", fields) : (old?.Fields ?? null),
    });
    const holds = async (read: ReadOperation): Promise<boolean> => isSameJson(await namesakes(read), replaces);
    const requires = [{ holds, otherwise: "An index of that name was created or changed since the preview." }];
    // The same order on both sides keeps the diff to what changes.
    const sorted = (record: Reply): Reply =>
      Object.fromEntries(Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1)));
    return {
      op: { kind: "put_index", definition, replaces, requires },
      preview: async () => ({
        shown: {
          action: old ? "replace" : "create",
          name,
          warning: `The server will index the whole collection${old ? ", then drop the old definition" : ""}. This server cannot remove an index.`,
          ...describeChange(
            old && sorted(compact(without(old, REPORTED))),
            sorted(definition),
            roomFor(1, call),
            call.masks,
          ),
        },
      }),
      result: () => ({
        name,
        created: !old,
        hint: "It builds in the background. Call read_indexes and read_index_errors.",
      }),
    };
  },
});
