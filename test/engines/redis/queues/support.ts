/**
 * How many times a call waits for Redis, scans aside. Requests that are on their way together are one round trip, so
 * each is held back until the next beat.
 */
export async function countRoundTrips(proxy, work) {
  let held = [];
  let trips = 0;
  proxy.onRequest = (chunk, link) => held.push({ chunk, link });
  let seen = 0;
  const beat = setInterval(() => {
    // A request that is still arriving belongs to the same trip.
    const isArriving = held.length > seen;
    seen = held.length;
    if (isArriving || seen === 0) return;
    if (!held.some(({ chunk }) => /\r\n(SCAN|DBSIZE)\r\n/.test(chunk.toString("latin1")))) trips++;
    for (const { chunk, link } of held) link.upstream.write(chunk);
    [held, seen] = [[], 0];
  }, 100);
  await work().finally(() => clearInterval(beat));
  proxy.onRequest = undefined;
  return trips;
}
