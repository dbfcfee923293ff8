import type { CommandFlags, CommandLine } from "../config/flags.ts";
import type { Config } from "../config/load.ts";
import type { Section } from "../config/table.ts";

/** Runs a command and gives its exit code. `line.positionals` starts after the command's name. */
export type Run = (config: Config, line: CommandLine) => Promise<number>;

export type Command = {
  usage: string;
  help: string;
  /** The least and the most arguments. */
  arguments: [number, number];
  flags?: CommandFlags;
  /** Settings that it needs beside those of the engines that are on. */
  sections?: Section[];
  load(): Promise<{ run: Run }>;
};

export const commands: Record<string, Command> = {
  serve: {
    usage: "[--http [HOST:]PORT]",
    help: "Serve MCP on stdio, or on Streamable HTTP.",
    arguments: [0, 0],
    load: () => import("./serve.ts"),
  },
  check: {
    usage: "check",
    help: "Print each setting with its source, and try to connect.",
    arguments: [0, 0],
    load: () => import("./check.ts"),
  },
  call: {
    usage: "call TOOL [JSON] [--yes] [--allow-prod-writes]",
    help: "Run one tool. JSON may be - for stdin. A change that loses data needs --yes.",
    arguments: [1, 2],
    flags: { yes: "boolean", "allow-prod-writes": "boolean" },
    load: () => import("./call.ts"),
  },
  setup: {
    usage: "setup claude-code|claude-desktop|cursor|vscode|codex|gemini|codebuddy",
    help: "Print the client's entry, with the settings given here, and the tools that are safe to allow for good.",
    arguments: [1, 1],
    load: () => import("./setup.ts"),
  },
  acl: {
    usage: "acl [USER]",
    help: "Print the narrowest ACL SETUSER rule under which the configured tools work.",
    arguments: [0, 1],
    load: () => import("./acl.ts"),
  },
  report: {
    usage: "report [FILE] [--pattern GLOB] [--seconds N]",
    help: "Write the keyspace map and the findings as one HTML file. Default: redis-report.html.",
    arguments: [0, 1],
    flags: { pattern: "string", seconds: "string" },
    load: () => import("./report.ts"),
  },
  index: {
    usage: "index --servers mcp.json",
    help: "Index the tools of other MCP servers for the gateway.",
    arguments: [0, 0],
    sections: ["gateway"],
    load: () => import("./index-servers.ts"),
  },
  gateway: {
    usage: "gateway --servers mcp.json",
    help: "Serve the tools of other MCP servers behind a search.",
    arguments: [0, 0],
    sections: ["gateway"],
    load: () => import("./gateway.ts"),
  },
};
