import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { parseExact } from "../../../src/core/values/exact-json.ts";
import { wouldRound } from "../../../src/engines/ravendb/json.ts";
import { hideSecrets } from "../../../src/engines/ravendb/secrets.ts";
import { inferSchema } from "../../../src/engines/ravendb/tools/infer-schema.ts";

test("every number keeps its spelling", () => {
  const spelling = fc.stringMatching(/^-?(0|[1-9]\d{0,30})(\.\d{1,30})?([eE][+-]?\d{1,3})?$/);
  const property = fc.property(spelling, (number) => {
    const json = `{"a":[${number}],"b":"${number}"}`;
    expect(JSON.stringify(parseExact(json))).toBe(json);
  });
  fc.assert(property, { seed: 9, numRuns: 500 });
});

test("only numbers that lose digits count as rounded", () => {
  expect(["9007199254740993", "0.1234567890123456789012345", "638400000000000001"].every(wouldRound)).toBe(true);
  expect(["1.10", "0", "-0.0", "9007199254740992", "0.10000000000000001", "1E+30"].some(wouldRound)).toBe(false);
});

test("the schema has every type, and says what is optional", () => {
  const documents = parseExact('[{"A":1,"B":[{"C":1.0}],"D":"2024-01-01T00:00:00Z","@metadata":{}},{"A":null,"B":[]}]');
  expect(inferSchema(documents).schema).toEqual({
    A: "integer|null",
    B: "array",
    D: "date (in 1 of 2)",
    "B[]": "object (in 1 of 2)",
    "B[].C": "number (in 1 of 2)",
  });
  const wide = inferSchema([{ Map: Object.fromEntries(Array.from({ length: 999 }, (_, i) => [`k${i}`, i])), Z: true }]);
  expect(wide).toMatchObject({ schema: { Z: "boolean" }, schema_truncated: true });
});

test("credentials are masked by name and inside connection strings, and scripts stay whole", () => {
  const task = {
    ConnectionStringName: "sql",
    Destination: "Host=a;Password='se;cret';AccountKey=abc==;User=b",
    Settings: { ApiKey: "k", AwsSecretKey: "k", SasToken: "k", MaxTokensPerChunk: 5 },
    Script: "const token = 1",
  };
  expect(hideSecrets(task, (text) => text)).toEqual({
    ...task,
    Destination: "Host=a;Password=***;AccountKey=***;User=b",
    Settings: { ApiKey: "***", AwsSecretKey: "***", SasToken: "***", MaxTokensPerChunk: 5 },
  });
});
