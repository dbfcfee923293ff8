import { hierarchy, treemap } from "d3-hierarchy";
import { count, percent, size } from "../../core/format.ts";
import { lastingShare, type PatternRow } from "./data.ts";
import { type Html, html } from "./html.ts";

/** The proportions that the style sheet gives the map. */
const [WIDTH, HEIGHT] = [1100, 260];

type TreemapNode = { row?: PatternRow; children?: TreemapNode[] };

function colourOf(share: number | undefined): string {
  return share === undefined ? "unknown" : share === 0 ? "expires" : share > 0.99 ? "lasts" : "mixed";
}

/** One tile for each pattern: its area is its memory, and its colour says whether it expires. */
export function renderTreemap(rows: PatternRow[]): Html {
  const root = hierarchy<TreemapNode>({ children: rows.map((row) => ({ row })) }).sum(({ row }) => row?.bytes ?? 0);
  const tiles = (treemap<TreemapNode>().size([WIDTH, HEIGHT])(root).children ?? []).map(
    ({ data: { row }, x0, y0, x1, y1 }) => {
      if (!row) return undefined;
      const share = lastingShare(row);
      const [left, top, width, height] = [x0 / WIDTH, y0 / HEIGHT, (x1 - x0) / WIDTH, (y1 - y0) / HEIGHT].map((part) =>
        (part * 100).toFixed(3),
      );
      const figures = `${size(row.bytes)}, ${count(row.keys, "key")}`;
      const title = `${row.pattern}: ${figures}${share ? `, ${percent(share)} without TTL` : ""}`;
      const label = x1 - x0 > 70 && y1 - y0 > 44 && html`<code>${row.pattern}</code><span>${figures}</span>`;
      return html`<div class="tile ${colourOf(share)}" title="${title}"
      style="left:${left}%;top:${top}%;width:${width}%;height:${height}%">${label}</div>`;
    },
  );
  return html`<div class="treemap" role="img" aria-label="Memory by pattern">${tiles}</div>
    <p class="legend"><i class="expires"></i>Expires <i class="mixed"></i>Some keys have no TTL <i class="lasts"></i>No TTL</p>`;
}
