import { MB } from "../format.ts";
import { MASK_START } from "./secrets/secret.ts";

/** What the masks of this process stand for. The oldest go first, and reading the value again brings one back. */
export type MaskTable = {
  /** The same secret always gets the same id, so that a model can see that two values are equal. */
  maskOf(environment: string, kind: string, secret: Buffer): string;
  secretOf(environment: string, id: string): Buffer | undefined;
};

const MAX = { secrets: 50_000, bytes: 16 * MB, bytesOfOne: MB };
export const ID_CHARS = 16;

export function createMaskTable(): MaskTable {
  /** As latin1, since a slice of a Buffer would keep the whole value alive. */
  const secrets = new Map<string, string>();
  let key: Uint8Array | undefined;
  let bytes = 0;

  function forget(place: string): void {
    bytes -= secrets.get(place)?.length ?? 0;
    secrets.delete(place);
  }

  return {
    maskOf(environment, kind, secret) {
      key ??= crypto.getRandomValues(new Uint8Array(32));
      const id = new Bun.CryptoHasher("sha256", key).update(secret).digest("hex").slice(0, ID_CHARS);
      if (secret.length <= MAX.bytesOfOne) {
        forget(id + environment);
        secrets.set(id + environment, secret.toString("latin1"));
        bytes += secret.length;
      }
      if (secrets.size > MAX.secrets || bytes > MAX.bytes) {
        for (const oldest of secrets.keys()) {
          if (secrets.size <= 0.9 * MAX.secrets && bytes <= 0.9 * MAX.bytes) break;
          forget(oldest);
        }
      }
      return `${MASK_START}${kind}:${id}]`;
    },
    secretOf(environment, id) {
      const secret = secrets.get(id + environment);
      return secret === undefined ? undefined : Buffer.from(secret, "latin1");
    },
  };
}
