import { expect, test } from "bun:test";
import { SERVERS } from "../../../support/servers.ts";
import { checkDumps } from "./against-server.ts";

const TYPE_BYTES = {
  "Redis 6.2": [0, 2, 4, 5, 11, 12, 13, 14],
  "Redis 8.8": [0, 2, 4, 5, 11, 16, 17, 18, 20, 24, 25],
  "Valkey 9": [0, 2, 4, 5, 11, 16, 17, 18, 20, 22],
};

for (const [name, types] of Object.entries(TYPE_BYTES)) {
  test(`every encoding of ${name} reads as what it holds`, async () => {
    expect(await checkDumps(SERVERS[name]())).toEqual(types);
  }, 600_000);
}
