import { invalid, refused } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";
import type { Document } from "../answers.ts";
import { isSameJson } from "../json.ts";
import { NO_DELETES } from "./script.ts";
import { LIFETIME_KEYS } from "./script-names.ts";

const MAX_ID_BYTES = 512;
/** Metadata of RavenDB's own that a put may set. Clients keep type names in the second. */
const SETTABLE_METADATA = ["@collection", "@nested-object-types"];

export function checkWritableId(id: string): void {
  if (id.trim() === "" || Buffer.byteLength(id) > MAX_ID_BYTES) throw invalid(`An id has 1 to ${MAX_ID_BYTES} bytes.`);
  if (/[/|]$/.test(id)) {
    throw refused(
      "An id that ends in / or | lets the server choose another than the previewed one.",
      "Give a whole id.",
    );
  }
  if (/^Raven\//i.test(id))
    throw refused("Documents under Raven/ hand out ids; a change could make applications reuse them.");
}

export function checkWritableCollection(name: string): void {
  if (/^[@\\]/.test(name) && name.toLowerCase() !== "@empty") {
    throw refused(
      "Collections that start with @ hold RavenDB's own documents.",
      "Name a collection from read_collections.",
    );
  }
}

/** `stored` is the metadata of the document that the put replaces. What it already holds may stay. */
export function checkDocument(id: string, document: Document, stored: Reply | undefined): void {
  checkWritableId(id);
  const metadata = document["@metadata"];
  const collection = metadata["@collection"] ?? "@empty";
  if (typeof collection !== "string" || collection === "") throw invalid("@collection must be a collection's name.");
  checkWritableCollection(collection);
  if (stored && collection.toLowerCase() !== String(stored["@collection"] ?? "@empty").toLowerCase()) {
    throw refused("A document cannot move to another collection.", "Leave the collection out, or use a new id.");
  }
  for (const [key, value] of Object.entries(metadata)) {
    if (!key.startsWith("@") || SETTABLE_METADATA.includes(key) || isSameJson(value, stored?.[key])) continue;
    const reason = LIFETIME_KEYS.includes(key)
      ? "makes the server delete, archive or rewrite the document later"
      : "belongs to RavenDB";
    throw refused(`The metadata ${key.slice(0, 60)} ${reason}, so a put may not set it.`, NO_DELETES);
  }
}
