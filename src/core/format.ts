export const KB = 1024;
export const MB = 1024 * KB;
export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, Math.abs(bytes))) / 10));
  const amount = bytes / KB ** power;
  return `${Number(amount.toFixed(Math.abs(amount) < 10 ? 1 : 0))} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7_200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3_600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

/** `count(2, "entry", "entries")` is "2 entries". */
export function count(amount: number, one: string, many = `${one}s`): string {
  return `${Math.round(amount).toLocaleString("en-US")} ${Math.round(amount) === 1 ? one : many}`;
}
