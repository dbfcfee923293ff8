/** By key, the end of the last write that waits for it. */
export type Turns = Map<string, Promise<unknown>>;

/** This process's own writes to one key run one after another, since each would spoil the other's record. */
export async function inTurn<T>(turns: Turns, id: string, work: () => Promise<T>): Promise<T> {
  const own = turns.get(id)?.then(work, work) ?? work();
  turns.set(id, own);
  try {
    return await own;
  } finally {
    if (turns.get(id) === own) turns.delete(id);
  }
}
