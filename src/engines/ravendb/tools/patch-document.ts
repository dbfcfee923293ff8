import * as v from "valibot";
import { invalid } from "../../../core/failure.ts";
import { jsonText, text } from "../../../core/schema.ts";
import type { RavenTool } from "../dialect.ts";
import { checkWritableCollection } from "../guard/document.ts";
import { objectArgument } from "../json.ts";
import { roomFor } from "./diff.ts";
import { getDocument } from "./fetch.ts";
import { previewAndWrite } from "./preview-and-write.ts";
import { renamesIn } from "./renamed-secrets.ts";
import { describeTrial, tryPatch } from "./test-run.ts";

const NO_DOCUMENT = ["No document has that id.", "To create one, call preview_put_document."] as const;

export const patchDocument: RavenTool[] = previewAndWrite({
  name: "patch_document",
  does: "a JavaScript patch of one RavenDB document",
  details: "The server runs the script in test mode, and the result is a diff.",
  input: {
    id: text(),
    script: text("`this` is the document: this.Status = $status"),
    parameters: v.optional(jsonText("Values for $names, as a JSON object")),
  },
  async plan({ id, script, parameters }, call) {
    const patch = { id, script, parameters: objectArgument("parameters", parameters) };
    return {
      op: { kind: "patch", ...patch },
      async preview() {
        const metadata = (await getDocument(call, id, true))?.["@metadata"];
        if (!metadata) throw invalid(...NO_DOCUMENT);
        checkWritableCollection(String(metadata["@collection"] ?? "@empty"));
        const pinned = { ...patch, changeVector: metadata["@change-vector"] };
        const trial = await tryPatch({ kind: "test_patch", ...pinned }, call);
        if (!trial) throw invalid(...NO_DOCUMENT);
        const run = describeTrial(trial, renamesIn([script]), roomFor(1, call), call.masks);
        return { shown: { id, change_vector: pinned.changeVector, ...run }, op: { kind: "patch", ...pinned } };
      },
      result: (answer) => ({ id, status: answer.Status, change_vector: answer.ChangeVector }),
    };
  },
});
