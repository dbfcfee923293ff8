export function digestInOrder(items: (Buffer | string)[]): bigint {
  return items.reduce<bigint>((seed, item) => Bun.hash.xxHash64(item, seed + BigInt(item.length)), 1n);
}

/** The same for any order of the items. Nothing gives "0". */
export function digestInAnyOrder(digests: bigint[]): string {
  return BigInt.asUintN(
    64,
    digests.reduce((sum, digest) => sum + digest, 0n),
  ).toString(36);
}
