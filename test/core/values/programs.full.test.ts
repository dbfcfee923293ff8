import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { decodeValue } from "../../../src/core/values/decoders/decode.ts";
import { aptInstall, pythonWith } from "../../support/install.ts";
import { mustRun, tempFolder } from "../../support/process.ts";
import { seeded } from "../../support/scale.ts";

const writer = (name) => join(import.meta.dir, "writers", name);
const PROGRAMS = {
  Python: () => {
    const python = pythonWith("formats", ["brotli", "cramjam", "lz4", "msgpack", "protobuf", "tzdata", "zstandard"]);
    return [python, writer("values.py")];
  },
  Java: () => {
    if (!Bun.which("javac")) aptInstall("default-jdk-headless");
    return ["java", writer("Values.java")];
  },
  PHP: () => {
    aptInstall("php-cli", "php-igbinary");
    return ["php", writer("values.php"), tempFolder("php")];
  },
  Ruby: () => {
    aptInstall("ruby");
    return ["ruby", writer("values.rb")];
  },
};
const written = new Map();

function valuesOf(language) {
  if (!written.has(language)) written.set(language, mustRun(PROGRAMS[language]()).trim().split("\n"));
  return written.get(language).map((line) => JSON.parse(line));
}

for (const language of Object.keys(PROGRAMS)) {
  test(`what ${language} writes decodes to what it holds`, () => {
    const values = valuesOf(language);
    expect(values.length).toBeGreaterThan(5);
    for (const { name, layers, hex, expected } of values) {
      const { bytes, decoded, problem } = decodeValue(Buffer.from(hex, "hex"));
      expect({ name, decoded, problem }).toEqual({ name, decoded: layers });
      expect({ name, value: JSON.parse(String(bytes)) }).toEqual({ name, value: expected });
    }
  }, 600_000);

  test(`changed copies of what ${language} writes end in a value or a refusal, in bounded memory`, () => {
    const corpus = join(tempFolder("fuzz"), "corpus.json");
    writeFileSync(corpus, JSON.stringify(valuesOf(language).flatMap(({ hex }) => (hex.length < 8_000 ? [hex] : []))));
    const command = [process.execPath, join(import.meta.dir, "fuzz.ts"), corpus, String(seeded(100_000))];
    const run = Bun.spawnSync(command, { timeout: 200_000 });
    expect([String(run.stderr), run.exitCode]).toEqual(["", 0]);
    const { decoded, refused, peakKb } = JSON.parse(String(run.stdout));
    expect(Math.min(decoded, refused)).toBeGreaterThan(100);
    expect(peakKb).toBeLessThan(200 * 1024);
  }, 600_000);
}
