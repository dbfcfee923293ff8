import { createServer } from "node:net";
import { atExit } from "./process.ts";

/** A reply or a command in RESP, as latin1 text. An object is a map of RESP3. */
export function encode(reply) {
  if (reply === null) return "$-1\r\n";
  if (reply instanceof Error) return `-${reply.message}\r\n`;
  if (Array.isArray(reply)) return `*${reply.length}\r\n${reply.map(encode).join("")}`;
  if (typeof reply === "object")
    return `%${Object.keys(reply).length}\r\n${Object.entries(reply).flat().map(encode).join("")}`;
  return typeof reply === "number" ? `:${reply}\r\n` : `$${reply.length}\r\n${reply}\r\n`;
}

/** Gives a function that takes a client's bytes, and calls `onCommand` with the words of each command, as latin1. */
export function commandReader(onCommand) {
  let unread = "";
  function next() {
    const command = [];
    let at = unread.indexOf("\n") + 1;
    for (let left = Number.parseInt(unread.slice(1, at), 10); left > 0; left--) {
      const start = unread.indexOf("\n", at) + 1;
      at = start + Number.parseInt(unread.slice(at + 1, start), 10) + 2;
      if (start === 0 || at > unread.length) return undefined;
      command.push(unread.slice(start, at - 2));
    }
    unread = unread.slice(at);
    return command.length > 0 ? command : undefined;
  }
  return (chunk) => {
    unread += chunk.toString("latin1");
    for (let command = next(); command; command = next()) onCommand(command);
  };
}

/** A server whose replies come from `answer(command, connection)`, where `connection` is for its own notes. Gives its flags. */
export async function startMockRedis(answer) {
  const mock = createServer((socket) => {
    const connection = {};
    const read = commandReader((command) => {
      const reply = answer(command, connection);
      socket.write(encode(reply === undefined ? new Error(`ERR unknown command '${command[0]}'`) : reply), "latin1");
    });
    socket.on("error", () => {}).on("data", read);
  });
  await new Promise((resolve) => mock.listen(0, "127.0.0.1", resolve));
  atExit(() => mock.close());
  return ["--port", String(mock.unref().address().port)];
}
