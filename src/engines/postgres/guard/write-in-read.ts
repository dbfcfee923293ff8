import { Failure } from "../../../core/failure.ts";
import type { Reply } from "../../../core/tool.ts";

/** A read that would change something. A tool that knows of a way to write gives a better hint. */
export class WriteInRead extends Failure {
  constructor(message: string, fields?: Reply) {
    super("refused", message, "To change something, give the user the statement to run on the primary.", fields);
  }
}
