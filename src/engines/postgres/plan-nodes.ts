/** What we read of a node of EXPLAIN (VERBOSE, FORMAT JSON). */
export type PlanNode = {
  "Node Type": string;
  "Total Cost": number;
  "Plan Rows": number;
  "Parent Relationship"?: string;
  Plans?: PlanNode[];
  Operation?: string;
  Schema?: string;
  "Relation Name"?: string;
  Alias?: string;
  Output?: string[];
  "Sort Key"?: string[];
  "Group Key"?: string[];
} & Partial<Record<(typeof CONDITIONS)[number], string>>;

export const CONDITIONS = ["Filter", "Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond", "Join Filter"] as const;

/** The top node of each plan. A rule can make several of one statement, or none. */
export function topNodesOf(json = "[]"): PlanNode[] {
  const plans: { Plan?: PlanNode }[] = JSON.parse(json);
  return plans.flatMap(({ Plan }) => Plan ?? []);
}

export function nodesOf(node: PlanNode): PlanNode[] {
  return [node, ...(node.Plans ?? []).flatMap(nodesOf)];
}

/** A node that writes shows rows=0 unless it returns them. Its count is that of its input, never of a subquery. */
export function rowsInto(node: PlanNode): number {
  if (node["Node Type"] !== "ModifyTable") return node["Plan Rows"];
  const inputs = (node.Plans ?? []).filter((each) => ["Outer", "Member"].includes(each["Parent Relationship"] ?? ""));
  return inputs.reduce((sum, input) => sum + input["Plan Rows"], 0);
}
