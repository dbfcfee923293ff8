// Model-labelled values that hold no secret, as applications store them. Many sit close to one on purpose.
import { deflateSync, gzipSync } from "node:zlib";
import { encode } from "@msgpack/msgpack";
import { cardNumber } from "../../support/secrets.ts";

const PROSE = [
  "Your password has been changed. If this was not you, reset your password now.",
  "Invalid token: expired",
  "error: invalid password: too short",
  "Enter your password:",
  "The secret of a good sauce is patience.",
  "Session expired after 30 minutes; please sign in again",
  "Bearer authentication is required",
  "Tokens used: 1532 of 4096",
  "Pass the card to the left: 3 of hearts",
  "Meeting at 10:30, room 4-1102, bring the key",
  "密码错误，请重试",
  "Größe: 42 · Farbe: grün · Preis: 19,99 €",
  "SELECT id, email FROM users WHERE password_changed_at > $1 AND token_version = $2",
  "UPDATE users SET password = $1 WHERE id = $2",
  "TypeError: Cannot read properties of undefined (reading 'token')\n    at refreshSession (/app/src/auth/session.js:42:17)",
  "Traceback (most recent call last):\n  File \"/srv/app/reset_password.py\", line 88, in send\nKeyError: 'email'",
  "if (user.password === input.password) return next();",
  '<form><label>Password:</label><input type="password" name="password"></form>',
  "from u in docs.Users select new { u.Name, Token = u.Profile.Token }",
  "risk-assessment-and-task-management-overview",
];
const FIELDS = [
  ["token_count", "1532"],
  ["max_tokens", "4096"],
  ["tokens", "17.5"],
  ["total_tokens", "120443"],
  ["token", "ETH"],
  ["token_type", "Bearer"],
  ["tokenizer", "cl100k_base"],
  ["password_policy", "strong"],
  ["has_password", "true"],
  ["password_changed_at", "2026-03-01T10:00:00Z"],
  ["password", ""],
  ["secret", "false"],
  ["secret_santa", "Maria"],
  ["session_count", "12"],
  ["sessions", "48211"],
  ["session", "morning"],
  ["card", "queen of spades"],
  ["pass", "14"],
  ["card_last4", "4242"],
  ["card_type", "visa"],
  ["author", "Ada Lovelace"],
  ["auth", "oauth2"],
  ["access", "read-write"],
  ["refresh", "30"],
  ["reset", "1767225600"],
  ["pin", "top-left"],
  ["PWD", "/home/deploy/app"],
  ["key", "ArrowUp"],
  ["primary_key", "order_id"],
  ["cookie", "chocolate chip"],
  ["passenger", "R. Osei"],
  ["compass", "north"],
  ["cc", "DE"],
];

/** Each makes `[value, ...names]`. */
function makers({ text, pick, below, uuid, bytes, ...rest }) {
  const random = { text, pick, below, uuid, bytes, ...rest };
  const hex = (length) => text(length, "hex");
  const digits = (length) => text(length, "digits");
  const word = () =>
    pick("orders users mail export images billing search reports eu-west-1 checkout inventory".split(" "));
  const date = () => new Date(1.6e12 + below(2e11)).toISOString();
  const ip = () => [10, below(256), below(256), below(256)].join(".");
  const order = () => ({
    id: uuid(),
    user_id: below(1e6),
    total: below(1e5) / 100,
    currency: "EUR",
    created_at: date(),
    items: [{ sku: text(10, "upper"), qty: 2 }],
    charge: `ch_${text(24)}`,
  });
  const json = (value) => JSON.stringify(value);
  return [
    () => [uuid(), pick(["id", "user_id", "request_id", "trace", "idempotency_key"])],
    () => [hex(pick([24, 32, 40, 64])), pick(["etag", "sha", "hash", "checksum", "commit", "cache_key"])],
    () => [text(26, "upper"), "ulid"],
    () => [text(21, "base64url"), "slug"],
    () => [`${pick(["cus", "pi", "sub", "pk_live", "price", "acct"])}_${text(24)}`],
    () => [digits(pick([10, 13, 16, 19])), pick(["ts", "snowflake", "tracking", "iccid", undefined])],
    () => [cardNumber(random), pick(["order_number", "imei", undefined])],
    () => [date()],
    () => [`${1.7e12 + below(1e10)}-${below(9)}`],
    () => [`${digits(4)}-${digits(2)}-${digits(2)} ${digits(2)}:${digits(2)}:${digits(2)}`],
    () => [[2019, 2020, 2021, 2022].map((year) => year + below(3)).join(", ")],
    () => [`978-${digits(1)}-${digits(3)}-${digits(5)}-${digits(1)}`, "isbn"],
    () => [`${ip()}:${below(65536)}`],
    () => [`fe80::${hex(4)}:${hex(4)}:${hex(4)}:${hex(4)}`],
    () => [`${word()}.${text(5, "lower")}@example.com`, "email"],
    () => [`+44 20 ${digits(4)} ${digits(4)}`, "phone"],
    () => [`https://shop.example.com/${word()}/${uuid()}?utm_source=${word()}&page=${below(99)}`],
    () => [`https://api.example.com:8443/@${word()}/posts?after=${text(20)}`],
    () => [`https://cdn.example.com/assets/auth-${hex(8)}.js`],
    () => [`git@github.com:acme/${word()}.git#${hex(40)}`],
    () => [`redis://cache-${below(9)}.internal:6379/${below(16)}`],
    () => [`/var/lib/app/${word()}/${hex(2)}/${hex(38)}.bin`],
    () => [`auth-service-${hex(10)}-${text(5, "lower")}`, "pod"],
    () => [`registry.example.com/${word()}@sha256:${hex(64)}`],
    () => [`arn:aws:iam::${digits(12)}:role/${word()}-access-role`],
    () => [
      `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/${100 + below(40)}.0.${below(9999)}.0 Safari/537.36`,
    ],
    () => [`${word()}:${below(1e6)}:${pick(["profile", "sessions", "tokens", "password", "cart"])}`],
    () => [`${pick(["cache", "lock", "bull:mail", "rq:job", "order"])}:${uuid()}`],
    () => [`celery-task-meta-${uuid()}`],
    () => [`views.decorators.cache.cache_page..GET.${hex(32)}.${hex(32)}.en-us.UTC`],
    () => [`ratelimit:token:${ip()}:${below(1e7)}`],
    () => [`sessions:user:${uuid()}`],
    () => [`stats:sessions:${date().slice(0, 13)}`],
    () => [`session-cleanup-${word()}-worker`],
    () => [
      String(below(500)),
      pick(["tokens:user:7", "password:attempts:7", "api_key:usage:7", "token:bucket:10.0.0.1", "otp:attempts:7"]),
    ],
    () => [json(order())],
    () => [
      json({
        class: "ResetPasswordMailer",
        jid: hex(24),
        args: [below(1e6)],
        queue: word(),
        enqueued_at: below(1e9) / 7,
      }),
    ],
    () => [
      json({
        cookie: { originalMaxAge: 86400000, expires: date(), httpOnly: true, path: "/", sameSite: "lax" },
        user: uuid(),
      }),
    ],
    () => [
      json({
        model: "m-large",
        usage: { prompt_tokens: below(1e5), tokens: { input: below(1e4), output: 300 } },
        tokens: ["the", "cat"],
      }),
    ],
    () => [json({ card: { id: `card_${text(24)}`, brand: "visa", last4: digits(4), created: 1.7e12 + below(1e10) } })],
    () => [json({ items: [order()], next_page_token: text(40, "base64url"), password: null })],
    () => [json({ payload: json(order()), message: pick(PROSE) })],
    () => [
      `${date()} INFO request_id=${uuid()} method=POST path=/auth/login status=401 tokens=${below(99)} ms=${below(999)}`,
    ],
    () => [`a:2:{s:2:"id";i:${below(1e5)};s:4:"hash";s:32:"${hex(32)}";}`],
    () => [`<order id="${uuid()}"><total>${below(999)}</total><tokens>${below(99)}</tokens></order>`],
    () => [`name: ${word()}\nreplicas: ${below(9)}\npassword: \${DB_PASSWORD}\nauth: none\n`],
    () => [json(Array.from({ length: 16 }, () => below(2e6) / 1e6 - 1)), "embedding"],
    () => [`data:image/png;base64,${bytes(300).toString("base64")}`],
    () => [bytes(pick([16, 32, 64])).toString("base64"), "digest"],
    () => [btoa(json(order()))],
    () => [bytes(pick([8, 16, 200, 1500]))],
    () => [pick([gzipSync, deflateSync])(json(order()))],
    () => [Buffer.from(encode(order()))],
    () => [pick(PROSE)],
    () => pick(FIELDS).toReversed(),
  ];
}

/** Every fixed case, and then `count` distinct generated ones. */
export function ordinaryValues(random, count) {
  const all = makers(random);
  const found = new Map(
    [...PROSE.map((each) => [each]), ...FIELDS.map((each) => each.toReversed())].map((each) => [String(each), each]),
  );
  for (let at = 0, end = found.size + count; found.size < end; at++) {
    const made = all[at % all.length]();
    found.set(String(made), made);
  }
  return [...found.values()];
}
