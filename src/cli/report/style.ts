export const STYLE = `
:root { color-scheme: light dark; --soft: light-dark(#5b6472, #9aa4b2); --line: light-dark(#e2e5ea, #2d333d);
  --page: light-dark(#fff, #14171c) }
* { box-sizing: border-box }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1148px; margin: 0 auto; padding: 20px 24px;
  background: var(--page); color: light-dark(#1b2028, #e6e9ee) }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 16px; margin: 22px 0 8px } p { margin: 2px 0 }
code { font: 13px ui-monospace, monospace; overflow-wrap: anywhere; white-space: pre-wrap }
.soft, .legend, th, dt { color: var(--soft) }
dl { display: flex; flex-wrap: wrap; gap: 8px 44px; margin: 16px 0 0 } dd { margin: 0; font-size: 22px; font-weight: 600 }
.treemap { position: relative; aspect-ratio: 1100 / 260 }
.tile { position: absolute; overflow: hidden; color: #fff; outline: 1px solid var(--page) }
.tile > * { display: block; margin: 0 8px }
.tile code { margin-top: 6px; font-weight: 700 }
.expires { background: #2b6f8f } .mixed { background: #9a6a10 } .lasts { background: #b5443a } .unknown { background: #6b7280 }
.legend { margin-top: 6px } .legend i { display: inline-block; width: 10px; height: 10px; margin: 0 5px 0 14px }
.legend i:first-child { margin-left: 0 }
.legend span { white-space: nowrap; margin-right: 14px } .legend .line { height: 0; border-top: 2px dashed; vertical-align: middle }
.chart { display: block; width: 100% } .chart line { stroke: var(--line) } .chart text { fill: var(--soft); font-size: 12px }
.chart polyline { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-dasharray: 5 3 }
.chart polygon { stroke: var(--page); stroke-width: 0.5 } .chart .unknown { fill: #6b7280 }
${["#3b6fb6", "#2a9d8f", "#8e6bbf", "#e0913a", "#7aa843", "#c7628f"].map((colour, at) => `.series${at} { fill: ${colour}; background: ${colour} }`).join(" ")}
.run { background: var(--line); padding: 1px 4px; border-radius: 3px }
.finding { display: grid; grid-template-columns: 72px 1fr; padding: 7px 0; border-top: 1px solid var(--line) }
.finding > b { font-size: 11px; line-height: 24px; text-transform: uppercase }
.critical { color: light-dark(#c62828, #ff8a80) } .warning { color: light-dark(#9a6a10, #f0b94d) } .info { color: var(--soft) }
.evidence span { margin-right: 14px }
table { border-collapse: collapse; width: 100% } th { font-weight: 500 }
th, td { padding: 4px 12px 4px 0; text-align: left; border-bottom: 1px solid var(--line) }
:is(th, td):nth-child(n + 3) { text-align: right; white-space: nowrap }
.bar { display: inline-block; width: 90px; height: 8px; margin-left: 8px } .bar i { display: block; height: 100% }
`;
