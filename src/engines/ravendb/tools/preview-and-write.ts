import type * as v from "valibot";
import { type InputOf, type NothingToWrite, type Plan, tokenArgument } from "../../../core/tool.ts";
import { type Raven, type RavenCall, type RavenTool, tool } from "../dialect.ts";

type WriteDefinition<Entries extends v.ObjectEntries> = {
  /** What follows `preview_` and `write_`. */
  name: string;
  /** What the write does, to complete "Preview ..." */
  does: string;
  details: string;
  input: Entries;
  plan(input: InputOf<Entries>, call: RavenCall): Promise<Plan<Raven> | NothingToWrite>;
};

/** A write tool and its preview. Both are the one plan, on the core's write flow. */
export function previewAndWrite<Entries extends v.ObjectEntries>({
  name,
  does,
  details,
  input,
  plan,
}: WriteDefinition<Entries>): RavenTool[] {
  const write = `write_${name}`;
  const hint = `Show the user this preview. If they agree, call ${write} with the same arguments and confirmationToken.`;
  return [
    tool({
      name: `preview_${name}`,
      description: `Preview ${does}; changes nothing, and gives the confirmationToken for ${write}. ${details}`,
      input,
      effect: "read",
      async run(given, call) {
        const offer = await call.preview(write, given);
        return offer.confirmationToken ? { ...offer, hint } : offer;
      },
    }),
    tool({
      name: write,
      description: `Apply ${does}, once the user has agreed to it. Takes exactly the arguments of preview_${name}, and its confirmationToken.`,
      input: { ...input, confirmationToken: tokenArgument },
      effect: "destroy",
      plan: (given, call) => plan(given as InputOf<Entries>, call),
    }),
  ];
}
