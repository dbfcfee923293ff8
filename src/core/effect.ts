/** What a tool does. It alone decides the tool's annotations, its lock, its token and its audit line. */
export type Effect = keyof typeof EFFECTS;

type EffectRules = {
  /** Read-only mode hides it, and the production lock stops it. */
  writes: boolean;
  /** It can overwrite or remove. */
  destroys: boolean;
  /** A client may allow it for good. Every other call leaves an audit line. */
  isSafeToAllow: boolean;
  /** Another server does the work. Its result leaves as it came, and there is nothing to preview. */
  isRelayed: boolean;
};

export const EFFECTS = {
  read: { writes: false, destroys: false, isSafeToAllow: true, isRelayed: false },
  /** Changes no data, but widens what the model may see or do, so a person approves each call. */
  approve: { writes: false, destroys: false, isSafeToAllow: false, isRelayed: false },
  /** Only ever adds. */
  write: { writes: true, destroys: false, isSafeToAllow: false, isRelayed: false },
  destroy: { writes: true, destroys: true, isSafeToAllow: false, isRelayed: false },
  "relay-read": { writes: false, destroys: false, isSafeToAllow: true, isRelayed: true },
  "relay-write": { writes: true, destroys: true, isSafeToAllow: false, isRelayed: true },
} satisfies Record<string, EffectRules>;

export function isPreviewable({ effect }: { effect: Effect }): boolean {
  return EFFECTS[effect].writes && !EFFECTS[effect].isRelayed;
}
