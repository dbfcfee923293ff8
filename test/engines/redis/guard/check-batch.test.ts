import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { checkCommand } from "../../../../src/engines/redis/guard/check.ts";
import { checkCommands } from "../../../../src/engines/redis/guard/check-batch.ts";
import { seeded } from "../../../support/scale.ts";
import { PREFIXED as settings } from "./support.ts";

test("a batch is judged as its commands are one by one", () => {
  const key = fc.constantFrom("app:1", "app:2", "app:3", Buffer.from("app:\xff", "latin1"), "other", "SAMPLES");
  const shapes = [
    "GET _",
    "HMGET _ app:1",
    "MEMORY USAGE _ SAMPLES 64",
    "MGET _ app:1",
    "MGET app:1 _",
    "DEL _",
    "TYPE _",
  ];
  const run = fc.tuple(fc.constantFrom(...shapes), fc.array(key, { maxLength: 3 }));
  const outcome = (check) => {
    try {
      return check();
    } catch (error) {
      return error.message;
    }
  };
  const property = fc.property(fc.array(run, { maxLength: 3 }), (runs) => {
    const commands = runs.flatMap(([shape, keys]) =>
      keys.map((each) => shape.split(" ").map((word) => (word === "_" ? each : word))),
    );
    const singly = outcome(() => commands.map((command) => checkCommand(command, "internal", settings)));
    expect(outcome(() => checkCommands(commands, "internal", settings))).toEqual(singly);
  });
  fc.assert(property, { seed: 8, numRuns: seeded(10_000) });
});
