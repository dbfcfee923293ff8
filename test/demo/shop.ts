import { range } from "../support/paging.ts";

/** A small shop with two things wrong: its page cache never expires, and a worker died holding orders. */
export async function loadShop(client) {
  const batch = client.pipeline();
  for (const id of range(200)) {
    batch.hset(`user:${id}`, {
      name: `Customer ${id}`,
      email: `customer${id}@example.com`,
      password: Bun.hash(`password ${id}`).toString(36),
      plan: id % 5 ? "free" : "plus",
    });
    batch.set(`product:${id}`, `{"name": "Teapot ${id}", "price": ${10 + id}.50, "stock": ${id % 7}}`);
    batch.zadd("bestsellers", (id * 37) % 500, `product:${id}`);
  }
  for (const id of range(1_500))
    batch.set(`session:${Bun.hash(String(id)).toString(16).padStart(16, "0")}`, "cart", "EX", 3_600);
  for (const id of range(6_000)) batch.set(`cache:page:${id}`, `<html>${"A page. ".repeat(400)}</html>`);
  for (const id of range(900)) batch.xadd("orders", "*", "user", id % 200, "total", 20 + id);
  batch.xgroup("CREATE", "orders", "billing", "0");
  const [, [[, held]]] = (
    await batch.xreadgroup("GROUP", "billing", "worker-1", "COUNT", 12, "STREAMS", "orders", ">").exec()
  ).at(-1);
  await client.xclaim("orders", "billing", "worker-1", 0, ...held.map(([id]) => id), "IDLE", 7_200_000);
}
