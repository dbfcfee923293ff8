import { DAY_MS, KB, size } from "../../core/format.ts";
import { sumOf } from "../../core/totals.ts";
import type { Chart } from "../../engines/redis/diagnosis/keyspace/history.ts";
import { type Html, html } from "./html.ts";

const [WIDTH, HEIGHT] = [1100, 200];
const PLOT = { left: 58, right: WIDTH - 2, top: 8, bottom: HEIGHT - 22 };
const GRID_LINES = 4;

/** A step for the grid that is round in the unit that it is shown in. */
function stepFor(most: number): number {
  const least = Math.max(1, most / GRID_LINES);
  const unit = KB ** Math.floor(Math.log2(least) / 10);
  return unit * ([1, 2, 5, 10, 20, 25, 50, 100, 200, 250, 500].find((step) => step * unit >= least) ?? KB);
}

function timeLabel(time: number, span: number): string {
  const text = new Date(time).toISOString();
  return span < DAY_MS / 24 ? text.slice(11, 19) : `${text.slice(5, 10)} ${text.slice(11, 16)}`;
}

function changeOf(bytes: number[]): string {
  const change = (bytes.at(-1) ?? 0) - (bytes[0] ?? 0);
  return Math.abs(change) < KB ? "" : ` ${change > 0 ? "+" : "−"}${size(Math.abs(change))}`;
}

/** The largest patterns as stacked areas, under a line for all that Redis uses. */
export function renderChart({ times, bytes, used, patterns }: Chart): Html {
  const rest = bytes.map((total, at) => Math.max(0, total - sumOf(patterns, (each) => each.bytes[at] ?? 0)));
  const layers = [
    ...patterns.map((each, at) => ({ ...each, colour: `series${at}` })),
    ...(rest.some(Boolean) ? [{ pattern: "other patterns", bytes: rest, colour: "unknown" }] : []),
  ];
  const [start = 0, end = 0] = [times[0], times.at(-1)];
  const most = Math.max(1, ...bytes, ...used);
  const step = stepFor(most);
  const lines = Math.ceil(most / step);
  const xOf = (time: number): string =>
    (PLOT.left + ((PLOT.right - PLOT.left) * (time - start)) / (end - start || 1)).toFixed(1);
  const yOf = (amount: number): string =>
    (PLOT.bottom - ((PLOT.bottom - PLOT.top) * amount) / (lines * step)).toFixed(1);
  const pointsOf = (amounts: number[]): string[] => times.map((time, at) => `${xOf(time)},${yOf(amounts[at] ?? 0)}`);

  let below = times.map(() => 0);
  const areas = layers.map(({ pattern, bytes: own, colour }) => {
    const above = below.map((amount, at) => amount + (own[at] ?? 0));
    const outline = [...pointsOf(above), ...pointsOf(below).reverse()].join(" ");
    below = above;
    return html`<polygon class="${colour}" points="${outline}"><title>${pattern}</title></polygon>`;
  });
  const grid = Array.from({ length: lines + 1 }, (_, at) => {
    const y = yOf(at * step);
    return html`<line x1="${PLOT.left}" x2="${PLOT.right}" y1="${y}" y2="${y}"/>
      <text x="${PLOT.left - 8}" y="${y}" dy="4" text-anchor="end">${size(at * step)}</text>`;
  });
  const dates = ["start", "middle", "middle", "middle", "end"].map((anchor, at, { length }) => {
    const time = start + ((end - start) * at) / (length - 1);
    return html`<text x="${xOf(time)}" y="${HEIGHT - 4}" text-anchor="${anchor}">${timeLabel(time, end - start)}</text>`;
  });
  const isUsedKnown = used.every(Boolean);
  const legend = layers.map(
    (layer) => html`<span><i class="${layer.colour}"></i><code>${layer.pattern}</code>${changeOf(layer.bytes)}</span> `,
  );
  return html`<svg class="chart" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Memory over time">
    ${grid}${areas}${isUsedKnown && html`<polyline points="${pointsOf(used).join(" ")}"/>`}${dates}</svg>
    <p class="legend">${legend}${isUsedKnown && html`<span><i class="line"></i>Used by Redis</span>`} <span>Times are UTC</span></p>`;
}
