// Fake secrets, put together at run time so that no file holds text that a secret scanner would flag.

const ALPHABETS = {
  base62: "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
  base64url: "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
  crypt: "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
  lower: "abcdefghijklmnopqrstuvwxyz0123456789",
  upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
  hex: "0123456789abcdef",
  digits: "0123456789",
};

/** Seeded draws. */
export function createRandom(seed) {
  let count = 0;
  const below = (limit) => Math.floor((Bun.hash.xxHash32(String(seed), count++) / 2 ** 32) * limit);
  const pick = (items) => items[below(items.length)];
  const text = (length, alphabet = "base62") => Array.from({ length }, () => pick(ALPHABETS[alphabet])).join("");
  const bytes = (length) => Buffer.from(Array.from({ length }, () => below(256)));
  const uuid = () => [8, 4, 4, 4, 12].map((length) => text(length, "hex")).join("-");
  return { below, pick, text, bytes, uuid };
}

export function cardNumber(random, start = "4", length = 16) {
  const digits = start + random.text(length - start.length - 1, "digits");
  const sum = [...digits]
    .reverse()
    .reduce((all, digit, at) => all + (at % 2 ? +digit : ((2 * digit) % 10) + (digit > 4)), 0);
  return digits + ((10 - (sum % 10)) % 10);
}

const base64url = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const dashes = "-".repeat(5);

/** One secret of each form, as `{ kind, text, secret }`. `secret` is the part of `text` that must not be shown. */
export function secretsByForm(random) {
  const { text, bytes } = random;
  const form = (kind, before, secret, after = "") => ({ kind, secret, text: before + secret + after });
  const key = (parts, length, alphabet) => form("api_key", parts.join(""), text(length, alphabet));
  const label = ["RSA", "PRIVATE", "KEY"].join(" ");
  const pemBody = bytes(300).toString("base64").replace(/.{64}/g, "$&\n");
  return [
    form(
      "jwt",
      `${base64url({ alg: "HS256", typ: "JWT" })}.`,
      `${base64url({ sub: text(12) })}.${text(43, "base64url")}`,
    ),
    key(["sk", "_live_"], 24),
    key(["rk", "_test_"], 24),
    key(["wh", "sec_"], 32),
    key(["sk", "-proj-"], 80, "base64url"),
    key(["sk", "-ant-api03-"], 93, "base64url"),
    key(["sk", "-"], 48),
    key(["AK", "IA"], 16, "upper"),
    key(["gh", "p_"], 36),
    key(["github", "_pat_"], 82),
    key(["gl", "pat-"], 20, "base64url"),
    key(["xo", "xb-1234567890-1234567890-"], 24),
    key(["AI", "za"], 35, "base64url"),
    key(["ya", "29."], 60, "base64url"),
    key(["SG", ".", text(22), "."], 43),
    key(["np", "m_"], 36),
    key(["hf", "_"], 34),
    key(["shp", "at_"], 32, "hex"),
    key(["https://hooks.", "slack.com/services/T0000000/B0000000/"], 24),
    form("private_key", `${dashes}BEGIN ${label}${dashes}\n`, pemBody, `\n${dashes}END ${label}${dashes}`),
    form("password_hash", ["$2", "b$12$"].join(""), text(53, "crypt")),
    form("password_hash", ["$argon2", "id$v=19$m=65536,t=3,p=4$"].join(""), `${text(22)}$${text(43)}`),
    form("password_hash", ["pbkdf2", "_sha256$600000$"].join(""), `${text(22)}$${bytes(32).toString("base64")}`),
    form("password_hash", ["$6", "$"].join(""), `${text(16)}$${text(86, "crypt")}`),
    form("password", "smtp://mailer:", text(14), "@mail.example.com:587"),
    form("password", "redis://:", `${text(8)}@${text(8)}`, "@cache.example.com"),
    form("password", "postgres://app:", `x${text(8)}/${text(8)}`, "@db.example.com/shop"),
    form("password", "app:", text(14), "@tcp(db:3306)/shop"),
    form("card", "paid with card ", cardNumber(random)),
    form("token", "https://", text(32, "hex"), "@errors.example.com/7"),
    form("card", "", cardNumber(random).replace(/\d{4}(?=\d)/g, "$& ")),
    form("card", "", cardNumber(random, "55").replace(/\d{4}(?=\d)/g, "$&-")),
    form("card", "", cardNumber(random, "37", 15).replace(/(\d{4})(\d{6})/, "$1 $2 ")),
    form("token", "Bearer ", text(40)),
  ];
}

/** Secrets that only their name gives away, as `[name, value]`. */
export function secretsByName(random) {
  const word = () => `horse ${random.text(12, "lower")}`;
  const named =
    "password passwd pwd db_pass userPassword PGPASSWORD password_hash password2 secret client_secret SECRET_KEY";
  const tokens = "token access_token refreshToken api_key apiKey X-API-Key private_key aws_secret_access_key 密码";
  return [
    ...`${named} ${tokens}`.split(" ").map((name) => [name, word()]),
    ...["session_id", "sessionId", "csrf"].map((name) => [name, random.text(32)]),
    ...["card_number", "cardNumber", "pan"].map((name) => [name, cardNumber(random)]),
  ];
}

/** Key names that hold a session id or a token, as `{ text, secret }`. */
export function secretKeyNames(random) {
  const { text, uuid } = random;
  return [
    ["sess:", text(32, "base64url")],
    ["session:", text(32, "hex")],
    ["app:sessions:{", uuid(), "}:data"],
    ["session:user:42:", text(24)],
    ["spring:session:sessions:", uuid()],
    ["spring:session:sessions:expires:", uuid()],
    [":1:django.contrib.sessions.cache", text(32, "lower")],
    [":1:django.contrib.sessions.cached_db", text(32, "lower")],
    ["PHPREDIS_SESSION:", text(26, "lower")],
    ["session_", text(40)],
    ["usersession:", text(20)],
    ["password_reset:", text(43, "base64url")],
    ["reset-token-", text(32, "hex")],
    ["auth:refresh_token:", text(36)],
    ["email:verify:", uuid()],
    ["api_key:", text(32), ":usage"],
  ].map(([before, secret, after = ""]) => ({ secret, text: before + secret + after }));
}

const WINDOW = 10;

/** The secrets of which an output shows ten characters in a row: as they are, in JSON, or inside base64. */
export function leaksIn(output, secrets) {
  const decoded = (output.match(/[\w+/-]{16,}/g) ?? []).map((run) => Buffer.from(run, "base64").toString("latin1"));
  const seen = [output.replaceAll("\\", ""), ...decoded].join("\n");
  const windows = new Set();
  for (let at = 0; at + WINDOW <= seen.length; at++) windows.add(seen.slice(at, at + WINDOW));
  return secrets.filter((secret) => {
    const own = secret.replace(/^horse |^eyJzdWIiOi/, "");
    for (let at = 0; at + WINDOW <= own.length; at++) if (windows.has(own.slice(at, at + WINDOW))) return true;
    return false;
  });
}
