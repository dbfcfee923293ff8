// A stream ID is two numbers of 64 bits, `time-sequence`. Servers before 6.2 have no exclusive ranges, so a walk
// over a stream starts each page at the ID beside its last one.

function numberOfId(id: string): bigint {
  const [time = 0n, sequence = 0n] = id.split("-").map(BigInt);
  return (time << 64n) + sequence;
}

function idOfNumber(number: bigint): string {
  return `${number >> 64n}-${BigInt.asUintN(64, number)}`;
}

/** Negative, zero or positive. */
export function compareIds(one: string, other: string): number {
  return Number(numberOfId(one) - numberOfId(other));
}

export function idAfter(id: string): string {
  return idOfNumber(numberOfId(id) + 1n);
}

/** The ID one step in that direction. Undefined past either end. */
export function neighbourOf(id: string, direction: bigint): string | undefined {
  const moved = numberOfId(id) + direction;
  return moved > 0n && moved < 1n << 128n ? idOfNumber(moved) : undefined;
}
