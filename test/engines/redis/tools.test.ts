import { startRedis } from "../../support/redis.ts";
import { asNarrowUser, oldServerSetup, proxyLikeSetup } from "./suite/setups.ts";
import { toolSuite } from "./suite/suite.ts";
import { withoutScripts } from "./write/support.ts";

toolSuite("one server", () => startRedis());
toolSuite("a user who has only the printed ACL rule", async () => asNarrowUser(await startRedis()));
toolSuite("a user who may not run scripts", async () => {
  const redis = await startRedis();
  return { ...redis, flags: [...redis.flags, ...(await withoutScripts(redis.client))] };
});
toolSuite("a server cut down to the commands of Redis 2.8", oldServerSetup, ["streams"]);
toolSuite("a server without SELECT, INFO and MULTI", proxyLikeSetup, ["info", "undo"]);
