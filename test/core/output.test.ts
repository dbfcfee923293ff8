import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createRedactor } from "../../src/core/redact.ts";
import { cutText, fitToReplyLimit, jsonBytes } from "../../src/core/truncate.ts";

test("any result is cut to the limit, and marked exactly when it was cut", () => {
  const large = fc.oneof(
    fc.jsonValue({ stringUnit: "binary" }),
    fc.string({ unit: "binary", maxLength: 3_000, size: "max" }),
  );
  const members = fc.dictionary(fc.string(), fc.oneof(large, fc.array(large, { maxLength: 30, size: "max" })));
  fc.assert(
    fc.property(members, fc.integer({ min: 2_000, max: 9_000 }), (data, limit) => {
      const text = fitToReplyLimit({ ok: true, data }, limit);
      expect(Buffer.byteLength(text)).toBeLessThanOrEqual(limit);
      expect(JSON.parse(text)).toMatchObject({ ok: true });
      expect(JSON.parse(text).degraded).toBe(jsonBytes({ ok: true, data }) > limit || undefined);
    }),
    { seed: 7, numRuns: 60 },
  );
});

test("a cut keeps a whole-character start of the text, within both limits", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), fc.nat(20), fc.integer({ min: 2, max: 40 }), (text, chars, bytes) => {
      const cut = cutText(text, chars, bytes);
      expect([text.startsWith(cut), cut.isWellFormed(), [...cut].length <= chars, jsonBytes(cut) <= bytes]).toEqual([
        true,
        true,
        true,
        true,
      ]);
    }),
    { seed: 8, numRuns: 1_000 },
  );
});

test("a password is removed everywhere, but an ordinary word only where it stands as a credential", () => {
  const { hide, redact } = createRedactor();
  hide("redis");
  hide("s3cr3t/Value");
  expect(redact("redis at redis://user:redis@host failed")).toMatch(/^redis at redis:\/\/.*@host failed$/);
  expect(redact("redis://user:redis@host")).not.toContain(":redis@");
  expect(redact("saw s3cr3t/Value and s3cr3t%2FValue")).not.toContain("s3cr3t");
});
