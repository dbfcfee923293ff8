import * as v from "valibot";
import { asFailure, invalid } from "../../../core/failure.ts";
import { leading, replyRoom } from "../../../core/reply-budget.ts";
import { flag, integer, text } from "../../../core/schema.ts";
import { readLogTail } from "../cluster/log.ts";
import { describeNodes } from "../cluster/node-states.ts";
import { readLeadership, requireSuccessor } from "../cluster/switch.ts";
import { adminOf, findNode, shardName } from "../cluster/topology.ts";
import { type RestartsWrite, type SwitchWrite, tool, writePlan } from "../dialect.ts";
import { chooseShard, shardArguments } from "./shard.ts";

const MATCH_TIME_MS = 500;

function lineFilter(pattern: string): (lines: string[]) => string[] {
  let expression: RegExp;
  try {
    expression = new RegExp(pattern.replace(/^\(\?i\)/, ""), pattern.startsWith("(?i)") ? "i" : "");
  } catch (error) {
    throw invalid(`The argument pattern is wrong. ${asFailure(error).message}.`);
  }
  return (lines) => {
    const deadline = performance.now() + MATCH_TIME_MS;
    return lines.filter((line) => {
      const matches = expression.test(line);
      if (performance.now() > deadline) throw invalid("The pattern takes too long to match.", "Use a simpler one.");
      return matches;
    });
  };
}

export const readNodeLog = tool({
  name: "read_node_log",
  description: "Read the end of a Multigres node's Postgres log, over a direct connection to that node.",
  input: {
    node: v.optional(text("cell/name, or primary"), "primary"),
    max_bytes: v.optional(integer("How much of the log's end to read", 1, 49_152), 32_768),
    pattern: v.optional(v.pipe(text("Keep the lines that match this regular expression"), v.maxLength(500)), ""),
  },
  effect: "read",
  async run({ node: wanted, max_bytes, pattern }, call) {
    const filter = lineFilter(pattern);
    const node = await findNode(adminOf(call), wanted);
    const { file, size, lines } = await readLogTail(call, max_bytes, node.address);
    const matching = filter(lines);
    const newest = leading(matching.toReversed(), replyRoom(call.settings)).reverse();
    return { node: node.name, file, file_bytes: size, lines: newest, omitted: matching.length - newest.length };
  },
});

export const switchPrimary = tool({
  name: "switch_primary",
  description:
    "Make a Multigres shard's primary step down, and report who is elected. The same node can win again; the " +
    "request is never repeated. Writes pause meanwhile. Needs a confirmed preview.",
  input: {
    reason: v.pipe(text("Kept in the cluster's history"), v.trim(), v.minLength(1)),
    wait_seconds: v.optional(integer("How long to wait for the election", 0, 300), 30),
    ...shardArguments,
  },
  effect: "destroy",
  async plan(input, call) {
    const shard = await chooseShard(input, call);
    const op: SwitchWrite = { kind: "switch", shard, reason: input.reason, waitSeconds: input.wait_seconds };
    return writePlan(op, {
      async preview() {
        const leadership = await readLeadership(adminOf(call), shard);
        requireSuccessor(leadership);
        const { nodes, states, primary, term } = leadership;
        const shown = {
          shard: shardName(shard),
          primary: primary ?? null,
          term,
          replicas: nodes.map(({ name }) => name).filter((name) => name !== primary),
          replica_states: describeNodes(states).replicas,
          warning: "Writes pause until a primary is elected, and open transactions on this one end.",
        };
        return { shown, op: { ...op, primary } };
      },
      result: ({ outcome }) => ({ shard: shardName(shard), ...outcome }),
    });
  },
});

export const setPostgresRestarts = tool({
  name: "set_postgres_restarts",
  description: "Turn the automatic restart of Postgres on one Multigres node on or off. Needs a confirmed preview.",
  input: { node: text("cell/name"), enabled: flag() },
  effect: "destroy",
  async plan({ node: wanted, enabled }, call) {
    if (wanted === "primary") {
      throw invalid("The setting stays with a node when the primary moves, so name the node.", "Call cluster_status.");
    }
    const node = await findNode(adminOf(call), wanted);
    const warning = enabled ? undefined : "If Postgres stops on this node, it stays down until this is on again.";
    const op: RestartsWrite = { kind: "restarts", poolerId: node.id, enabled };
    return writePlan(op, {
      preview: async () => ({ shown: { node: node.name, is_primary: node.isPrimary, enabled, warning } }),
      result: () => ({ node: node.name, enabled }),
    });
  },
});
