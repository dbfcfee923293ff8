import { expect, test } from "bun:test";
import { freePort } from "../../support/process.ts";
import { connect, runProduct } from "../../support/product.ts";
import { makeRavendbCertificates } from "../../support/ravendb-certificates.ts";
import { settingsFile } from "../../support/settings.ts";
import { open } from "./shop.ts";

const address = `127.0.0.1:${await freePort()}`;
const url = `http://${address}`;
const start = (env) => runProduct(["--engines", "ravendb"], { env });

test("settings that cannot work stop the start, with the cause", async () => {
  const { at } = makeRavendbCertificates();
  const RAVENDB_URLS = `https://${address}`;
  const cases = [
    [{}, "needs an address"],
    [{ RAVENDB_DEV_URLS: url, RAVENDB_PROD_URLS: RAVENDB_URLS }, "RAVENDB_PROD_CERT_PATH"],
    [{ RAVENDB_URLS: address }, "expected http://host:port"],
    [{ RAVENDB_URLS: `${url}/studio/index.html#databases` }, "Studio page"],
    [{ RAVENDB_URLS: `http://user:wrong-password@${address}` }, "no user"],
    [{ RAVENDB_URLS: `${url},${RAVENDB_URLS}` }, "all http or all https"],
    [{ RAVENDB_URLS, RAVENDB_CERT_PATH: at("missing.pfx") }, "cannot read"],
    [{ RAVENDB_URLS, RAVENDB_CERT_PATH: at("rsa.crt") }, "has no key"],
    [
      { RAVENDB_URLS, RAVENDB_CERT_PATH: at("rsa.pfx"), RAVENDB_CERT_PASSWORD: "wrong-password" },
      "ravendb.cert-password",
    ],
    [{ RAVENDB_URLS: url, RAVENDB_MCP_READ_ONLY: "true" }, "Did you mean RAVENDB_MCP_READONLY"],
  ];
  for (const [env, cause] of cases) {
    const { code, stderr } = await start(env);
    expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
    expect(stderr).not.toContain("wrong-password");
  }
});

test("read-only hides the preview and write tools, in production too", async () => {
  for (const name of ["RAVENDB_MCP_READONLY", "REDIS_READ_ONLY"]) {
    const { client, close } = await open({ RAVENDB_URLS: url, RAVENDB_PROD_URLS: url, [name]: "true" });
    const names = (await client.listTools()).tools.map((tool) => tool.name);
    expect(names).toHaveLength(25);
    expect(names.filter((each) => !each.startsWith("read_"))).toEqual(["reveal_secret", "use_connection"]);
    await close();
  }
});

test("only write tools and use_connection are marked as changing anything", async () => {
  const { client, close } = await open({ RAVENDB_URLS: url });
  for (const { name, annotations } of (await client.listTools()).tools) {
    expect([name, annotations.readOnlyHint]).toEqual([name, /^(read|preview)_/.test(name)]);
  }
  await close();
});

test("DEV wins over the old names, RAVENDB_DATABASE serves both, and either environment may be left out", async () => {
  const both = await open({
    RAVENDB_DEV_URLS: `${url}/, `,
    RAVENDB_URLS: `${url}/old`,
    RAVENDB_PROD_URLS: url,
    RAVENDB_DATABASE: "Shop",
  });
  const ravendb = { urls: [url], default_database: "Shop", reachable: false };
  expect((await both.ok("read_environments")).environments).toMatchObject([
    { production: false, ravendb },
    { name: "prod", production: true, ravendb },
  ]);
  const prodOnly = await open({ RAVENDB_PROD_URLS: url });
  expect(await prodOnly.call("read_databases")).toMatchObject({
    code: "unavailable",
    hint: expect.stringContaining("use_connection"),
  });
  await Promise.all([both.close(), prodOnly.close()]);
});

test("a ravendb section turns the engine on beside Redis, and a stray variable does not", async () => {
  const namesOf = async (args, env) => {
    const { client, close } = await connect(args, { env });
    const { tools } = await client.listTools();
    await close();
    return tools.map((tool) => tool.name);
  };
  const names = await namesOf(["--config", settingsFile(`ravendb:\n  urls: [${url}]\n  database: Shop\n`)], {});
  expect(names).toEqual(expect.arrayContaining(["redis_health", "read_query"]));
  expect(await namesOf([], { RAVENDB_URLS: `https://${address}` })).not.toContain("read_query");
});

test("with only PROD, check says how to start there", async () => {
  const { stdout } = await runProduct(["--engines", "ravendb", "check"], { env: { RAVENDB_PROD_URLS: url } });
  expect(stdout).toContain("RAVENDB_DEFAULT_ENV=prod");
});
