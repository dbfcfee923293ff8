import { loadModule, normalizeSync, scanSync } from "libpg-query";
import { startProxy } from "./proxy.ts";

await loadModule();

function message(type, ...parts) {
  const body = Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(`${part}\0`) : part)));
  const head = Buffer.from(`${type}    `);
  head.writeInt32BE(body.length + 4, 1);
  return Buffer.concat([head, body]);
}

/** The first `count` strings of a message's body, and then the rest. */
function fieldsOf(body, count) {
  if (count === 0) return [body];
  const end = body.indexOf(0);
  return [body.toString("utf8", 0, end), ...fieldsOf(body.subarray(end + 1), count - 1)];
}

function withoutComments(sql) {
  const bytes = Buffer.from(sql);
  for (const { start, end, tokenName } of scanSync(sql).tokens) {
    if (tokenName.endsWith("COMMENT")) bytes.fill(" ", start, end);
  }
  return bytes.toString().trim();
}

/** Calls `handle` for each whole message. Those before the login have no type. */
function reader(handle, isLoggingIn = () => false) {
  let buffered = Buffer.alloc(0);
  return (chunk) => {
    buffered = Buffer.concat([buffered, chunk]);
    for (;;) {
      const typed = isLoggingIn() ? 0 : 1;
      const size = buffered.length >= typed + 4 ? typed + buffered.readInt32BE(typed) : Infinity;
      if (buffered.length < size) return;
      const whole = buffered.subarray(0, size);
      buffered = buffered.subarray(size);
      handle(typed ? String.fromCharCode(whole[0]) : "", whole.subarray(typed + 4), whole);
    }
  };
}

const TLS_REQUEST = 80_877_103;

function gatewaySession({ client, upstream }, statistics) {
  const texts = new Map();
  const portals = new Map();
  /** Every text that was ever bound stays prepared on the backend, under a name of the gateway's. */
  const prepared = new Set();
  /** For each ParseComplete and BindComplete to come: whether the client asked for it. */
  let completions = [];
  let isLoggingIn = true;
  let sqlPrepared;

  function record(text) {
    if (/^(select|with|table)\b/i.test(text)) statistics.add(normalizeSync(text));
    return text;
  }
  function bind(portal, isAsked) {
    const { text, types, rest } = portals.get(portal);
    const name = `ppstmt${Bun.hash(text)}`;
    if (!prepared.has(name)) {
      completions.push(() => void prepared.add(name));
      upstream.write(message("P", name, text, types));
    }
    completions.push(() => isAsked);
    upstream.write(message("B", portal, name, rest));
  }
  /** DEALLOCATE ALL forgets only what the client itself prepared. */
  function ownDeallocate(statement) {
    if (statement !== "DEALLOCATE ALL") return statement;
    const name = sqlPrepared;
    sqlPrepared = undefined;
    return name ? `DEALLOCATE ${name}` : "";
  }

  const handlers = {
    P(body) {
      const [name, text, types] = fieldsOf(body, 2);
      texts.set(name, { text: withoutComments(text), types });
      completions.push(() => true);
      upstream.write(message("P", "", texts.get(name).text, types));
    },
    B(body) {
      const [portal, name, rest] = fieldsOf(body, 2);
      portals.set(portal, { ...texts.get(name), rest });
      bind(portal, true);
    },
    E(body, whole) {
      const [portal] = fieldsOf(body, 1);
      if (portals.get(portal).hasRun) bind(portal, false);
      portals.get(portal).hasRun = true;
      record(portals.get(portal).text);
      upstream.write(whole);
    },
    C: () => upstream.write(message("C", "Pnothing")),
    Q(body) {
      const text = withoutComments(fieldsOf(body, 1)[0]);
      const isBatch = /^(BEGIN|ROLLBACK|DEALLOCATE|SELECT pg_catalog.pg_advisory)/.test(text);
      const statements = isBatch ? text.split(";").map((each) => ownDeallocate(each.trim())) : [text];
      upstream.write(message("Q", statements.map(record).join(";")));
    },
  };

  return {
    fromClient: reader(
      (type, body, whole) => {
        if (type === "" && body.readInt32BE() === TLS_REQUEST) return client.write("N");
        isLoggingIn = false;
        return handlers[type] ? handlers[type](body, whole) : upstream.write(whole);
      },
      () => isLoggingIn,
    ),
    fromServer: reader((type, body, whole) => {
      if (type === "Z") completions = [];
      if (type === "C" && String(body) === "PREPARE\0") sqlPrepared = portals.get("").text.split(" ")[1];
      if ((type !== "1" && type !== "2") || completions.shift()()) client.write(whole);
    }),
  };
}

/**
 * A stand-in for Multigres's gateway, in front of a real Postgres. Like it, it binds a portal again at each Execute,
 * never passes Close on, strips comments, keeps every statement prepared, and records each query without its literals.
 */
export async function startGateway(server) {
  const statistics = new Set();
  const sessionOf = (link) => {
    link.session ??= gatewaySession(link, statistics);
    return link.session;
  };
  const proxy = await startProxy(server.port, {
    onRequest: (chunk, link) => sessionOf(link).fromClient(chunk),
    onReply: (chunk, link) => sessionOf(link).fromServer(chunk),
  });
  return Object.assign(proxy, { statistics });
}
