import type { Command } from "../../command.ts";
import { answerOf, askCount, askCounts, type CostRules, limit, MAX, type Sizing, sum } from "./sizing.ts";

const METRES = { M: 1, KM: 1000, FT: 0.3048, MI: 1609.34 };
const HALF_EQUATOR_METRES = 20_037_726;
const MAX_LATITUDE = 85.05112878;
/** A score interleaves this many bits of latitude and of longitude. */
const BITS = 26;
const MAX_SHOWN = 1_000;
const HINT = "Search a smaller area, and give a COUNT.";

type GeoPoint = { longitude: number; latitude: number };

async function centreOf(sizing: Sizing): Promise<GeoPoint> {
  const [member] = sizing.args("centre");
  const found = member === undefined ? null : answerOf((await sizing.read([["GEOPOS", sizing.key, member]]))[0]);
  const stored = Array.isArray(found) && Array.isArray(found[0]) ? found[0].map((each) => Number(String(each))) : [];
  const [longitude = 0, latitude = 0] = [...stored, ...sizing.numbers("longitude"), ...sizing.numbers("latitude")];
  return { longitude, latitude };
}

/** From the centre to the farthest point of the area. */
function reachOf(sizing: Sizing): number {
  const [, unit = 1] = Object.entries(METRES).find(([name]) => sizing.has(name)) ?? [];
  const corner = Math.hypot(...sizing.numbers("width"), ...sizing.numbers("height")) / 2;
  return unit * (sum(sizing.numbers("radius")) + corner);
}

function scoreOf(column: number, row: number, bits: number): number {
  let score = 0;
  for (let bit = bits - 1; bit >= 0; bit--) score = score * 4 + ((column >> bit) & 1) * 2 + ((row >> bit) & 1);
  return score * 4 ** (BITS - bits);
}

/** The score ranges of the grid cells that Redis reads: those that the area touches, of a size that fits it in 3 by 3. */
function cellsAround({ longitude, latitude }: GeoPoint, metres: number, bits: number): [number, number][] {
  const cells = 2 ** bits;
  const tall = (180 * metres) / HALF_EQUATOR_METRES;
  const wide = tall / Math.cos((Math.min(Math.abs(latitude) + tall, 89.9) * Math.PI) / 180);
  const indexes = (centre: number, reach: number, half: number): number[] =>
    [centre - reach, centre, centre + reach].map((degrees) => Math.floor(((degrees + half) / (2 * half)) * cells));
  const [columns, rows] = [indexes(longitude, wide, 180), indexes(latitude, tall, MAX_LATITUDE)];
  const fits = ([low = 0, middle = 0, high = 0]: number[]): boolean => middle - low <= 1 && high - middle <= 1;
  if (bits <= 1) return [[0, 4 ** BITS]];
  if (!fits(columns) || !fits(rows)) return cellsAround({ longitude, latitude }, metres, bits - 1);
  const starts = columns.flatMap((column) => rows.map((row) => scoreOf(column, row, bits)));
  return [...new Set(starts)].map((start) => [start, start + 4 ** (BITS - bits)]);
}

async function candidatesOf(sizing: Sizing): Promise<number> {
  const all = await askCount(sizing, "ZCARD", sizing.key);
  const metres = reachOf(sizing);
  if (all <= MAX_SHOWN || sizing.has("BYPOLYGON") || !(metres >= 0)) return all;
  const centre = await centreOf(sizing);
  const nearPole = [66, 80].filter((degrees) => Math.abs(centre.latitude) > degrees).length;
  const bits = Math.min(Math.ceil(Math.log2(HALF_EQUATOR_METRES / metres)) - 1 - nearPole, BITS);
  const cells = cellsAround(centre, metres, bits);
  return sum(
    await askCounts(
      sizing,
      cells.map(([start, end]): Command => ["ZCOUNT", sizing.key, `${start}`, `(${end}`]),
    ),
  );
}

export const GEO_RULES: CostRules = {
  "GEOSEARCH,GEOSEARCHSTORE,GEORADIUS,GEORADIUS_RO,GEORADIUSBYMEMBER,GEORADIUSBYMEMBER_RO": async (sizing) => {
    const candidates = await candidatesOf(sizing);
    limit(sizing, candidates, MAX.listed, "places near the area", "Search a smaller area.");
    limit(sizing, Math.min(candidates, ...sizing.numbers("count")), MAX_SHOWN, "places", HINT);
  },
  GEOPOS: (sizing) => limit(sizing, sizing.args("member").length, MAX_SHOWN, "places", "Name fewer members."),
};
