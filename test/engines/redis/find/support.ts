/** Lua for `fill`: a fifth of the users are on pro, and three tenths on team. */
export const USERS = `local plan = i % 10 < 2 and 'pro' or i % 10 < 5 and 'team' or 'free'
  r('HSET', 'user:' .. i, 'name', 'User ' .. i, 'plan', plan, 'spent', '0.10', 'city', 'Oslo')`;

export const PLANS = (users) => [
  { value: "free", count: users * 0.5 },
  { value: "team", count: users * 0.3 },
  { value: "pro", count: users * 0.2 },
];

/** Every result of a question, to its end. */
export async function findAll(call, input) {
  const results = [await call("redis_find", input)];
  while (results.at(-1).finished === false) {
    results.push(await call("redis_find", { ...input, cursor: results.at(-1).next_cursor }));
  }
  return results;
}
