import { Failure } from "../../../core/failure.ts";
import type { Channel } from "../../../core/tool.ts";
import type { OperationState } from "../answers.ts";
import { serverFailure } from "./errors.ts";

const PART_WAY = "It stopped part of the way: documents that it had already patched stay patched.";

/** Waits for a patch by query, which the server runs in the background. Gives its last state. */
export async function awaitOperation(
  readState: () => Promise<OperationState | undefined>,
  timeoutMs: number,
  { signal, progress }: Channel,
): Promise<OperationState> {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 5; ; pause = Math.min(pause * 2, 500)) {
    await Bun.sleep(pause);
    const state = await readState().catch(() => undefined);
    if (!state) {
      const message = "The patch was started, but the server no longer says how it is going. It was not sent again.";
      throw new Failure("outcome_unknown", message, "Call read_ongoing_tasks, and read the data.");
    }
    if (state.Status === "Faulted" || state.Status === "Canceled") {
      const cause = serverFailure(500, { Message: "It was cancelled.", ...state.Result });
      const hint = "Call read_query to see which documents changed, before you make a new preview.";
      throw new Failure("server_error", `${PART_WAY} ${cause.message}`, hint);
    }
    if (state.Status === "Completed" || signal.aborted || Date.now() > deadline) return state;
    const { Processed = 0, Total } = state.Progress ?? {};
    progress(Processed, Total);
  }
}
