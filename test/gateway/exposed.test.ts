import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { exposedName } from "../../src/gateway/exposed-names.ts";
import { until } from "../support/process.ts";
import { scripted, site, textOf, tool } from "./fixtures.ts";

function listen({ client }) {
  const heard = [];
  client.fallbackNotificationHandler = async ({ method }) => void heard.push(method);
  return heard;
}

test("exposed names are valid and unique", () => {
  const part = fc.oneof(
    fc.string({ unit: fc.constantFrom(..."aA_-./1世"), maxLength: 4 }),
    fc.string({ minLength: 40, maxLength: 90 }),
  );
  fc.assert(
    fc.property(
      fc.uniqueArray(fc.tuple(part, part), { selector: JSON.stringify, minLength: 200, maxLength: 300 }),
      (pairs) => {
        const names = pairs.map(([server, name]) => exposedName(server, name));
        return names.every((name) => /^[a-zA-Z][\w-]{0,47}$/.test(name)) && new Set(names).size === pairs.length;
      },
    ),
    { seed: 7, numRuns: 20 },
  );
  expect(exposedName("a_", "b")).not.toBe(exposedName("a", "_b"));
});

test("found tools join the list and leave it unused, while pinned and used ones stay", async () => {
  const odd = {
    name: "Peel.Apple",
    inputSchema: { properties: { any: true }, required: "any" },
    annotations: { title: 1 },
  };
  const shop = scripted({ tools: [odd, tool("banana"), tool("cherry"), tool("date")] });
  const gateway = await site({ shop }).serve("--expose-found", "--pin", "shop/date");
  const heard = listen(gateway);
  const exposed = async () => (await gateway.listed()).slice(3);
  const apple = exposedName("shop", "Peel.Apple");
  expect(await exposed()).toEqual(["shop__date"]);
  await gateway.search("apple banana");
  expect(heard).toEqual(["notifications/tools/list_changed"]);
  expect(await exposed()).toEqual([apple, "shop__banana", "shop__date"]);
  for (let calls = 0; calls < 5; calls++) {
    const sent = textOf(await gateway.client.callTool({ name: apple, arguments: { any: 1 } }));
    expect(JSON.parse(sent).params).toMatchObject({ name: "Peel.Apple", arguments: { any: 1 } });
  }
  await gateway.search("cherry");
  await gateway.search("cherry");
  expect(await exposed()).toEqual([apple, "shop__cherry", "shop__date"]);
  expect(heard).toHaveLength(2);
  await gateway.close();
});

test("an upstream's list_changed updates the index, and without --expose-found the list stands still", async () => {
  const shop = scripted({ tools: [tool("apple")] });
  const place = site({ shop });
  const gateway = await place.serve();
  const heard = listen(gateway);
  await gateway.read("shop", "apple");
  await Promise.all([gateway.listed(), gateway.client.listPrompts()]);
  shop.write({ tools: [tool("apple"), tool("banana")], prompts: [{ name: "hello" }] });
  await gateway.read("shop", "apple", { act: "change" });
  await until(async () => (await gateway.found("banana")).length > 0 && heard.length > 0);
  expect(heard).toEqual(["notifications/prompts/list_changed"]);
  await gateway.close();

  const later = await place.serve();
  expect(await later.found("banana")).toEqual(["shop/banana"]);
  await later.close();
});
