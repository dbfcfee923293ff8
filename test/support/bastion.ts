import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { aptInstall } from "./install.ts";
import { freePort, mustRun, startProcess, tempFolder, until } from "./process.ts";

/**
 * Starts a real sshd on loopback, with new keys. `flags` and `env` make the product use it. ssh reads only the
 * account's own ~/.ssh, so `env` puts a script on PATH that runs the system's ssh with the test's configuration.
 */
export async function startBastion() {
  aptInstall("openssh-server", "openssh-client");
  const folder = tempFolder("ssh");
  const at = (name) => join(folder, name);
  const port = await freePort();
  const user = userInfo().username;
  for (const name of ["host", "user"]) mustRun(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", at(name)]);
  mustRun(["ssh-keygen", "-q", "-t", "ed25519", "-N", "a passphrase", "-f", at("locked")]);
  writeFileSync(at("allowed"), ["user.pub", "locked.pub"].map((name) => readFileSync(at(name))).join(""));
  writeFileSync(at("known"), `[127.0.0.1]:${port} ${readFileSync(at("host.pub"))}`);
  writeFileSync(
    at("sshd_config"),
    `ListenAddress 127.0.0.1:${port}\nHostKey ${at("host")}\nAuthorizedKeysFile ${at("allowed")}\nPidFile none\n` +
      "StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nMaxStartups 100\n" +
      "KexAlgorithms curve25519-sha256\n",
  );
  // Beside `bastion`, each name is a way in that needs a prompt, or that goes through a jump host.
  writeFileSync(
    at("config"),
    `Host stranger\n  UserKnownHostsFile ${at("nobody")}\nHost locked\n  IdentityFile ${at("locked")}\n` +
      `Host !locked *\n  IdentityFile ${at("user")}\nHost jumped\n  ProxyJump bastion\n` +
      `Host jumped-by-stranger\n  ProxyJump stranger\nHost *\n  HostName 127.0.0.1\n  Port ${port}\n` +
      `  UserKnownHostsFile ${at("known")}\n  IdentitiesOnly yes\n  IdentityAgent none\n`,
  );
  mkdirSync(at("bin"));
  const script = `#!/bin/sh\necho "$$ $*" >> '${at("runs")}'\nexec /usr/bin/ssh -F '${at("config")}' "$@"\n`;
  writeFileSync(at("bin/ssh"), script, { mode: 0o755 });
  writeFileSync(at("runs"), "");

  // Run by root, sshd wants this folder, which its service would make.
  if (process.getuid() === 0) mkdirSync("/run/sshd", { recursive: true });
  const sshd = startProcess(["/usr/sbin/sshd", "-D", "-E", at("log"), "-f", at("sshd_config")]);
  await until(() => readFileSync(at("log"), "utf8").includes("Server listening"), "sshd");
  return {
    port,
    user,
    flags: ["--ssh", `${user}@bastion`],
    env: { PATH: at("bin") },
    /** The process id and arguments of every ssh that the product has started. */
    runs: () =>
      readFileSync(at("runs"), "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => ({ pid: Number.parseInt(line, 10), line })),
    stop: () => sshd.kill("SIGKILL"),
  };
}
