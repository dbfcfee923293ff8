import type { Variables } from "./variables.ts";

export const LOOPBACK = "localhost,127.0.0.1,::1,[::1]";

/** `fetch` obeys HTTP_PROXY even for a loopback address, which would hand a local service's token to the proxy. */
export function keepLoopbackOffProxy(variables: Variables): void {
  if (!Object.keys(variables).some((name) => /^(https?|all)_proxy$/i.test(name))) return;
  const own = variables.no_proxy || variables.NO_PROXY;
  variables.NO_PROXY = variables.no_proxy = own ? `${own},${LOOPBACK}` : LOOPBACK;
}
