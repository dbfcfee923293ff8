const FIRST_SLOTS = 1024;
const MAX_LOAD = 0.8;

/** The names that a scan has given, as 64 bits each: 10 MB for a million, where a Set would take 80. */
export class SeenNames {
  /** Two numbers for each slot. The first is odd once the slot is taken. */
  private table = new Int32Array(2 * FIRST_SLOTS);
  private size = 0;

  /** `most` is how many names there can be at most, as far as is known. */
  constructor(private readonly most = Infinity) {}

  /** Notes a name, and says whether it is new. */
  isNew(name: Buffer): boolean {
    if (this.size > (MAX_LOAD * this.table.length) / 2) this.grow();
    return this.insert(Bun.hash.crc32(name) | 1, Bun.hash.xxHash32(name) >>> 1);
  }

  private insert(mark: number, place: number): boolean {
    const { table } = this;
    for (let at = (place % (table.length >> 1)) * 2; ; at = (at + 2) % table.length) {
      if (table[at] === mark && table[at + 1] === place) return false;
      if (table[at] !== 0) continue;
      table[at] = mark;
      table[at + 1] = place;
      this.size++;
      return true;
    }
  }

  private grow(): void {
    const old = this.table;
    const slotsForAll = this.size < this.most ? Math.ceil(this.most / MAX_LOAD) + FIRST_SLOTS : Infinity;
    this.table = new Int32Array(2 * Math.min(old.length, slotsForAll));
    this.size = 0;
    for (let at = 0; at < old.length; at += 2) if (old[at] !== 0) this.insert(old[at] ?? 0, old[at + 1] ?? 0);
    // Gives the memory back now, and not at some later collection.
    old.buffer.transfer(0);
  }
}
