import { count, percent } from "../../core/format.ts";

const WIDTH = 30;

/** Redraws one line on a terminal. Elsewhere, as in a log, it writes a line now and then. */
export function createProgressBar(): { show(done: number, total?: number): void; end(): void } {
  const { isTTY } = process.stderr;
  let shownAt = -Infinity;
  return {
    show(done, total) {
      if (performance.now() - shownAt < (isTTY ? 100 : 5_000)) return;
      shownAt = performance.now();
      const filled = "#".repeat(Math.round((WIDTH * done) / (total || Infinity)));
      const bar = total ? `[${filled.padEnd(WIDTH, "-")}] ${percent(done / total)} of ` : "";
      const line = `Scanning ${bar}${count(total || done, "key")}`;
      process.stderr.write(isTTY ? `\r${line}. Ctrl-C stops early.` : `${line}\n`);
    },
    end() {
      if (isTTY) process.stderr.write("\r\x1b[K");
    },
  };
}
