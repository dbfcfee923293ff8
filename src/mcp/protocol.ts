import type { jsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/types.js";

/** This version has no handshake and no session: each request says in `_meta` what a handshake would. */
export const STATELESS_VERSION = "2026-07-28";
export const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
export const SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo";
export const SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId";

export const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;

/** The SDK checks JSON Schemas only for elicitation and typed tool results, and neither is used here. */
export const NO_VALIDATOR: jsonSchemaValidator = {
  getValidator: () => () => ({ valid: false, data: undefined, errorMessage: "JSON Schemas are not checked here." }),
};

/** The SDK sends `code`, `message` and `data` of whatever a handler throws. */
export class ProtocolError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: object,
  ) {
    super(message);
  }
}
