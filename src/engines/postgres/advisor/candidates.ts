import { ask, type PgCall } from "../dialect.ts";
import { SYSTEM_SCHEMAS, sql } from "../fixed-sql.ts";
import { CONDITIONS, nodesOf, type PlanNode } from "../plan-nodes.ts";
import { quoteName } from "../quote.ts";
import { type ColumnUse, type Key, keyOf, orderOf, usesOf } from "./conditions.ts";

export type Index = { table: string; keys: string[]; statement: string };
/** Indexes that are tried together. Most candidates have one. */
export type Candidate = Index[];
/** `selective` has the columns with most distinct values first. */
type Table = { name: string; wide: string[]; selective: string[]; indexes: string[][] };

const MAX_KEYS = 4;
const MAX_EQUALITIES = 5;

/** A partition stands for its whole table. A btree entry cannot pass 2,700 bytes, so wide columns are left out. */
const TABLES = sql`
  SELECT given.at, root::regclass AS name,
    to_json(ARRAY(SELECT attname FROM pg_stats
      WHERE (schemaname, tablename) = (n.nspname, c.relname) AND avg_width > 200)) AS wide,
    to_json(ARRAY(SELECT attname FROM pg_stats WHERE (schemaname, tablename) = (n.nspname, c.relname)
      ORDER BY CASE WHEN n_distinct < 0 THEN -n_distinct * c.reltuples ELSE n_distinct END DESC)) AS selective,
    (SELECT coalesce(json_agg(ARRAY(
        SELECT pg_get_indexdef(indexrelid, k, false) FROM generate_series(1, indnkeyatts) k)), '[]')
      FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am m ON m.oid = i.relam
      WHERE indrelid = root AND indisvalid AND indpred IS NULL AND amname = 'btree') AS indexes
  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY given (schema, name, at)
    JOIN pg_namespace n ON n.nspname = given.schema
    JOIN pg_class c ON (c.relnamespace, c.relname) = (n.oid, given.name),
    coalesce(pg_partition_root(c.oid), c.oid) AS root
  WHERE n.nspname !~ ${SYSTEM_SCHEMAS} AND c.relkind IN ('r', 'p', 'm')`;

async function tablesByAlias(call: PgCall, nodes: PlanNode[]): Promise<Map<string, Table>> {
  const scans = nodes.filter((node) => node["Relation Name"]);
  const names = [scans.map((scan) => scan.Schema), scans.map((scan) => scan["Relation Name"])];
  const rows = await ask<Table & { at: number }>(call, TABLES, names);
  const tables = new Map<string, Table>(rows.map((row) => [scans[row.at - 1]?.Alias ?? "", row]));
  // Above the scans of its partitions, which are called t_1, t_2 and so on, a table is called t.
  for (const [alias, table] of [...tables]) {
    const parent = alias.replace(/_\d+$/, "");
    if (!tables.has(parent)) tables.set(parent, table);
  }
  return tables;
}

/** min and max read one end of an index. A plan of one table prints their argument without its alias. */
function extremesOf(nodes: PlanNode[], [alias = ""]: string[]): ColumnUse[] {
  const outputs = nodes.flatMap((node): string[] => node.Output ?? []);
  return outputs.flatMap((output) => {
    const argument = /^(?:min|max)\(([^()]+)\)$/.exec(output)?.[1];
    const key = argument && (keyOf(argument) ?? keyOf(`${quoteName(alias)}.${argument}`));
    return key ? { ...key, as: "range" as const } : [];
  });
}

function spellUse({ text, as }: ColumnUse): string {
  return as === "prefix" ? `${text} text_pattern_ops` : text;
}

/** Equalities first, in each useful order, then one range or the sort order, which is how a btree is searched. */
function keyLists(uses: ColumnUse[], orders: Key[][]): string[][] {
  const spelt = (isEqual: boolean): string[] => [
    ...new Set(uses.filter(({ as }) => (as === "equal") === isEqual).map(spellUse)),
  ];
  const equal = spelt(true).slice(0, MAX_EQUALITIES);
  const heads = equal.flatMap((first) => {
    const rest = equal.filter((key) => key !== first);
    return [[first], ...rest.map((second) => [first, second]), [first, ...rest]];
  });
  const tails = [[], ...spelt(false).map((key) => [key]), ...orders.map((order) => order.map(({ text }) => text))];
  const lists = [[], ...heads].flatMap((head) => tails.map((tail) => [...head, ...tail]));
  // A range may be the better filter, with the equalities read from the index.
  lists.push(...spelt(false).map((range) => [range, ...equal]));
  return lists.map((keys) => [...new Set(keys)].slice(0, MAX_KEYS)).filter((keys) => keys.length > 0);
}

function indexOn({ name }: Table, keys: string[]): Index {
  return { table: name, keys, statement: `CREATE INDEX ON ${name} (${keys.join(", ")})` };
}

function exists({ indexes }: Table, keys: string[]): boolean {
  const bare = (key = ""): string => key.replace(/^\(+|\)+$/g, "");
  return indexes.some((existing) => keys.every((key, at) => bare(key) === bare(existing[at])));
}

/** The tables that a plan reads, and the indexes that might make it cheaper. */
export async function candidatesOf(call: PgCall, top: PlanNode): Promise<{ tables: string[]; found: Candidate[] }> {
  const nodes = nodesOf(top);
  const tables = await tablesByAlias(call, nodes);
  const conditions = nodes.flatMap((node) => CONDITIONS.flatMap((field) => (node[field] ? usesOf(node[field]) : [])));
  const uses = [...conditions.flatMap(({ all }) => all), ...extremesOf(nodes, [...tables.keys()])];
  const orders = nodes.map((node) => orderOf(node["Sort Key"] ?? node["Group Key"] ?? []));

  const found: Candidate[] = [];
  const byName = new Map([...tables.values()].map((table) => [table.name, table]));
  for (const table of byName.values()) {
    const fits = ({ alias, columns }: Key): boolean =>
      tables.get(alias)?.name === table.name && !columns.some((column) => table.wide.includes(column));
    const ownOrders = orders.filter((order) => order.length > 0 && order.every(fits));
    const distinctOrders = [
      ...new Map(ownOrders.map((order) => [order.map(({ text }) => text).join(), order])).values(),
    ];
    const missing = (lists: string[][]): Index[] =>
      lists.filter((keys) => !exists(table, keys)).map((keys) => indexOn(table, keys));
    // Of two orders that cost the same, the first wins, and a selective first column serves more queries.
    const rank = ({ columns }: Key): number => table.selective.indexOf(columns[0] ?? "");
    const ownUses = uses.filter(fits).sort((a, b) => rank(a) - rank(b));
    found.push(...missing(keyLists(ownUses, distinctOrders)).map((index) => [index]));
    for (const arms of conditions.flatMap(({ either }) => either).filter((each) => each.every(fits))) {
      const together = missing([...new Set(arms.map(spellUse))].map((key) => [key]));
      if (together.length > 0) found.push(together);
    }
  }
  return { tables: [...byName.keys()], found };
}
