/** A seeded source of whole numbers below a bound. */
export function randomOf(seed) {
  let state = seed;
  return (below) => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) % below;
  };
}

/** A copy with a few bytes changed, dropped, repeated or set to the extremes that lengths fear. */
export function mutated(original, random) {
  let bytes = Buffer.from(original);
  for (let edits = 1 + random(3); edits > 0 && bytes.length > 0; edits--) {
    const at = random(bytes.length);
    const end = Math.min(bytes.length, at + 1 + random(12));
    const [before, part, after] = [bytes.subarray(0, at), bytes.subarray(at, end), bytes.subarray(end)];
    const kind = random(8);
    if (kind < 3) bytes[at] = random(256);
    else if (kind === 3) bytes[at] += random(2) ? 1 : -1;
    else if (kind === 4) bytes.fill([0, 0x7f, 0xff, 0x39][random(4)], at, Math.min(end, at + 4));
    else if (kind === 5) bytes = Buffer.concat([before, after]);
    else bytes = Buffer.concat([before, ...Array(kind === 6 ? 2 : random(300)).fill(part), after]);
  }
  return bytes;
}
