/** `*`, or a test for one byte. `isLiteral` is set when only one byte passes, and `ranges` for a class. */
export type GlobToken = "*" | { accepts(byte: number): boolean; isLiteral?: boolean; ranges?: number };

const ANY: GlobToken = { accepts: () => true };

/** Redis compares the ends of a range as C's signed char. */
function signed(byte: number): number {
  return (byte << 24) >> 24;
}

/** `inside` is the text between the brackets, without a leading `^`. */
function classOf(inside: string, isNegated: boolean): GlobToken {
  const ranges = [...inside.matchAll(/\\(.)|(.)-(.)|(.)/gs)].map(([, escaped, from, to, single]) => {
    const one = escaped ?? single ?? "";
    return [signed((from ?? one).charCodeAt(0)), signed((to ?? one).charCodeAt(0))];
  });
  const holds = (byte: number): boolean =>
    ranges.some((ends) => byte >= Math.min(...ends) && byte <= Math.max(...ends));
  return { accepts: (byte) => holds(signed(byte)) !== isNegated, ranges: ranges.length };
}

/** Reads a glob as Redis does: by bytes, with a class that may lack its `]`, or have one as the end of a range. */
export function parseGlob(pattern: Buffer): GlobToken[] {
  const pieces = pattern.toString("latin1").matchAll(/\*+|\?|\[(\^?)((?:\\.|[^\]]-.|[^\]])*)\]?|\\?(.)/gs);
  return [...pieces].map(([text, negation, inside, literal]): GlobToken => {
    if (literal !== undefined) return { accepts: (byte) => byte === literal.charCodeAt(0), isLiteral: true };
    if (inside !== undefined) return classOf(inside, negation === "^");
    return text === "?" ? ANY : "*";
  });
}

/** Each way to match `start`, as the pieces that are left for the rest of a key. */
export function remaindersAfter(pieces: GlobToken[], start: Buffer): GlobToken[][] {
  const pastStars = (places: number[]): number[] => [
    ...new Set(places.flatMap((at) => (pieces[at] === "*" ? [at, at + 1] : [at]))),
  ];
  let places = pastStars([0]);
  for (const byte of start) {
    places = pastStars(
      places.flatMap((at) => {
        const piece = pieces[at];
        if (piece === "*") return [at];
        return piece?.accepts(byte) ? [at + 1] : [];
      }),
    );
  }
  return places.map((at) => pieces.slice(at));
}

/** Whether the glob takes the whole name. Only the last `*` is ever tried again, so long names stay cheap. */
export function matchesGlob(pieces: GlobToken[], name: Buffer): boolean {
  let [place, at, star, resume] = [0, 0, -1, 0];
  while (at < name.length) {
    const piece = pieces[place];
    if (piece === "*") {
      if (place === pieces.length - 1) return true;
      star = place++;
      resume = at;
    } else if (piece?.accepts(name[at] ?? 0)) {
      place++;
      at++;
    } else if (star < 0) return false;
    else {
      place = star + 1;
      at = ++resume;
    }
  }
  return pieces.slice(place).every((piece) => piece === "*");
}
