import { isRecord } from "../../core/arguments.ts";
import { type Finding, rankFindings } from "../../core/findings.ts";
import { count, duration, percent, size } from "../../core/format.ts";
import { renderChart } from "./chart.ts";
import { type Analysis, lastingShare, type PatternRow, type ReportData } from "./data.ts";
import { type Html, html } from "./html.ts";
import { STYLE } from "./style.ts";
import { renderTreemap } from "./treemap.ts";

/** How every report starts, by which a later one knows that it may replace it. */
export const PAGE_START = '<!doctype html><html lang="en" data-generator="mcp-redis">';
const BIGGEST = 20;

function digits(amount: number | undefined): string {
  return amount?.toLocaleString("en-US") ?? "";
}

function textOf(value: unknown, name = ""): string {
  if (Array.isArray(value)) return value.map((each) => textOf(each)).join("; ");
  if (typeof value === "number" && name === "seconds_until_full") return `${digits(value)} (${duration(value)})`;
  if (typeof value === "number") return /bytes|maxmemory/.test(name) ? size(value) : digits(value);
  if (!isRecord(value)) return String(value ?? "none");
  const members = Object.entries(value).map(([own, member]) => `${own.replaceAll("_", " ")} ${textOf(member, own)}`);
  return members.join(", ");
}

/** What is in backquotes is a line to run. */
function withCode(text: string): (Html | string)[] {
  return text.split("`").map((part, at) => (at % 2 === 1 ? html`<code class="run">${part}</code>` : part));
}

function renderFinding({ severity, summary, evidence, next }: Finding): Html {
  const { command, ...others } = evidence;
  const isLine = typeof command === "string" && command.includes(" ");
  const facts = Object.entries(isLine ? others : evidence).map(
    ([name, value]) =>
      html`<span><span class="soft" style="margin:0">${name.replaceAll("_", " ")}</span> <code>${textOf(value, name)}</code></span> `,
  );
  return html`<div class="finding"><b class="${severity}">${severity}</b>
    <div><p><b>${summary}</b></p><p class="evidence">${facts}</p>
    <p>${withCode(next)}</p>${isLine && html`<p><code class="run">${command}</code></p>`}</div></div>`;
}

function renderTable(columns: string[], rows: (Html | string)[][]): Html {
  const body = rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`);
  return html`<table><thead><tr>${columns.map((name) => html`<th>${name}</th>`)}</tr></thead><tbody>${body}</tbody></table>`;
}

function renderPatterns(rows: PatternRow[], totalBytes: number): Html {
  const cells = rows.map((row) => {
    const share = lastingShare(row);
    const covered = share === undefined ? undefined : percent(1 - share);
    const coverage = covered
      ? html`${covered}<span class="bar lasts"><i class="expires" style="width:${covered}"></i></span>`
      : "unknown";
    const name = html`<code>${row.pattern}</code>`;
    return [name, row.type, digits(row.keys), size(row.bytes), percent(row.bytes / totalBytes), coverage];
  });
  return renderTable(["Pattern", "Type", "Keys", "Memory", "Share", "Memory with a TTL"], cells);
}

function renderBiggest({ biggest }: Analysis): Html {
  const cells = biggest.slice(0, BIGGEST).map(({ key, type, bytes, length, ttl_seconds: ttl }) => {
    const expiry = ttl === undefined ? "unknown" : ttl === null ? "none" : duration(ttl);
    return [html`<code>${textOf(key)}</code>`, type, size(bytes), digits(length), expiry];
  });
  return renderTable(["Key", "Type", "Memory", "Length", "TTL"], cells);
}

function renderTotals({ analysis, diagnosis: { overview } }: ReportData): Html {
  const { total_keys: keys, scanned, total_bytes: bytes, no_ttl_bytes: lasting } = analysis;
  const about = analysis.estimated ? "≈ " : "";
  const totals = [
    ["Keys", about + digits(keys ?? scanned)],
    ["Memory in keys", about + size(bytes)],
    ["With a TTL", lasting === null || bytes === 0 ? undefined : percent(1 - lasting / bytes)],
    ["Used by Redis", overview && size(overview.used_bytes)],
    ["Limit", overview && (overview.maxmemory ? `${size(overview.maxmemory)}, ${overview.policy}` : "none")],
  ];
  return html`<dl>${totals.map(([name, value]) => value && html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

/** One file that runs no script and loads nothing. */
export function renderPage(data: ReportData): string {
  const { target, scope, time, analysis, diagnosis } = data;
  const { other_patterns: others } = analysis;
  const rows = [...analysis.patterns];
  if (others) {
    const lasting = analysis.no_ttl_bytes === null ? null : others.no_ttl_keys;
    rows.push({ ...others, pattern: `(${count(others.patterns, "other pattern")})`, type: "", no_ttl_keys: lasting });
  }
  const findings = rankFindings([...analysis.findings, ...diagnosis.findings]);
  const where = [diagnosis.overview?.version, diagnosis.topology, `db ${analysis.db}`, scope, time.toUTCString()];
  const notes = [
    ...(analysis.notes ?? []),
    diagnosis.period?.note,
    diagnosis.omitted_findings && `Left out: ${count(diagnosis.omitted_findings, "less urgent finding")}.`,
    ...diagnosis.not_checked.map(({ check, reason }) => `Not checked (${check}): ${reason}`),
  ];
  const page = html`<head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Redis at ${target}</title><style>${{ markup: STYLE }}</style></head>
<body><h1>Redis at ${target}</h1><p class="soft">${where.filter(Boolean).join(" · ")}</p>
${renderTotals(data)}
<h2>Memory by pattern</h2>${rows.length > 0 ? renderTreemap(rows) : html`<p>No keys.</p>`}
<h2>Memory over time</h2>${analysis.history.times.length > 1 ? renderChart(analysis.history) : html`<p class="soft">This is the first run. Make a report again later to see what grows.</p>`}
<h2>Findings</h2>${findings.length > 0 ? findings.map(renderFinding) : html`<p>None.</p>`}
<h2>Patterns and TTL coverage</h2>${renderPatterns(rows, analysis.total_bytes)}
<h2>Biggest keys</h2>${renderBiggest(analysis)}
<h2>Notes</h2>${notes.filter(Boolean).map((note) => html`<p class="soft">${withCode(String(note))}</p>`)}
</body></html>
`;
  return PAGE_START + page.markup;
}
