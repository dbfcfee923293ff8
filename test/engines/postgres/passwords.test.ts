import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { maskPasswords } from "../../../src/engines/postgres/masks/passwords.ts";

const FORMS = [
  "ALTER ROLE bob PASSWORD '?'",
  "create user bob encrypted password\n\tE'a\\'?'",
  "alter role bob password /* new */ $x$?$x$",
  'alter role bob password "?"',
  "DO $$ BEGIN EXECUTE 'alter role bob password ''?'''; END $$",
  `CREATE USER MAPPING FOR bob SERVER s OPTIONS (user 'b', "password" 'it''s ?')`,
  "CREATE SUBSCRIPTION s CONNECTION 'host=h password = ? user=b' PUBLICATION p",
  "SELECT dblink_connect('postgresql://bob:?@h/db')",
  "{user=bob,password=?}",
  `syntax error at or near "'?'"`,
];

test("no password is left, wherever the text is cut", () => {
  const secrets = fc.stringMatching(/^[a-z0-9]{0,12}$/).map((rest) => `§${rest}`);
  fc.assert(
    fc.property(fc.constantFrom(...FORMS), secrets, fc.nat(120), (form, secret, length) => {
      expect(maskPasswords(form.replace("?", secret).slice(0, length))).not.toContain("§");
    }),
    { seed: 1, numRuns: 1_000 },
  );
});

test("texts that only speak of a password stay whole", () => {
  for (const text of [
    "SELECT password FROM users WHERE name = $1 AND password = $2",
    "UPDATE users SET password=$1, kind = 'password' WHERE id = $2",
    'FATAL:  password authentication failed for user "bob"',
    "SELECT 'postgres://host:5432/db'",
  ]) {
    expect(maskPasswords(text)).toBe(text);
  }
});
