import { Failure } from "../../core/failure.ts";
import { MB } from "../../core/format.ts";

export const MAX_RESPONSE_BYTES: number = 8 * MB;

export class TooLarge extends Failure {
  constructor() {
    const message = `The server's answer is larger than ${MAX_RESPONSE_BYTES / MB} MB.`;
    super("refused", message, "Ask for less: call read_query with a `select` of the fields that you need.");
  }
}
