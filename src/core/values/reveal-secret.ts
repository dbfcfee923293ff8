import { invalid, refused } from "../failure.ts";
import { text } from "../schema.ts";
import { type Dialect, type Tool, toolsOf } from "../tool.ts";

export const revealSecret: Tool = toolsOf<Dialect>()({
  name: "reveal_secret",
  description: "Show a masked secret's text.",
  input: { mask: text() },
  effect: "approve",
  async run({ mask }, { masks, settings, environment }) {
    if (!settings["allow-reveal"]) throw refused(`The setting allow-reveal is off in the environment ${environment}.`);
    const [, kind, id] = /^\[?masked:([a-z_]+):([\da-f]{16})\]?$/.exec(mask.trim()) ?? [];
    if (!kind || !id) throw invalid("The argument mask must be one mask, as a result showed it: [masked:KIND:ID].");
    return { kind, text: masks.reveal(kind, id) };
  },
});
