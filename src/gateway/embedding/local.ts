import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as letOthersRun } from "node:timers/promises";
import { Tokenizer } from "@huggingface/tokenizers";
import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";
import pLimit from "p-limit";
import { asFailure } from "../../core/failure.ts";
import { POOLING, WEIGHTS } from "./files.ts";
import { addScaled, unit } from "./vectors.ts";

/** Time grows with each token. The rest of a longer query is read clause by clause. */
const MAX_TOKENS = 128;

type TextRole = "query" | "passage";
/** Gives one vector of length 1 for each text. */
export type Embed = (texts: string[], purpose: TextRole) => Promise<Float32Array[]>;
export type LoadedModel = { model: string | undefined; embed: Embed };

async function openSession(path: string): Promise<InferenceSession> {
  // Loading is the peak of the process's memory, so garbage goes before and after it.
  Bun.gc(true);
  // Threads would need a worker script beside the binary.
  env.wasm.numThreads = 1;
  env.logLevel = "fatal";
  // The `require` gives a path, and makes the bundler embed the file.
  env.wasm.wasmBinary = await Bun.file(require("onnxruntime-web/ort-wasm-simd-threaded.wasm")).arrayBuffer();
  try {
    return await InferenceSession.create(await Bun.file(path).bytes(), { logSeverityLevel: 4 });
  } catch (error) {
    throw new Error(`${path} is no usable ONNX model (${asFailure(error).message})`);
  } finally {
    env.wasm.wasmBinary = undefined;
    Bun.gc(true);
  }
}

/** Loads a sentence-embedding model from its folder. */
export async function loadLocalModel(folder: string): Promise<Embed> {
  const weights = WEIGHTS.map((file) => join(folder, file)).find(existsSync);
  if (!weights) throw new Error(`it has no ${WEIGHTS.join(" or ")}. Name an ONNX export of the model`);
  const session = await openSession(weights);
  const tokenizer = new Tokenizer(await Bun.file(join(folder, "tokenizer.json")).json(), {});
  const pooling = Bun.file(join(folder, POOLING));
  const usesFirstToken = (await pooling.exists()) && (await pooling.json()).pooling_mode_cls_token === true;

  async function vectorOf(text: string): Promise<Float32Array> {
    const tokens: number[] = tokenizer.encode(text).ids;
    // The last token marks the end, and stays.
    if (tokens.length > MAX_TOKENS) tokens.splice(MAX_TOKENS - 1, tokens.length - MAX_TOKENS);
    const inputs = session.inputNames.map((name) => {
      const values = name === "input_ids" ? tokens : tokens.map(() => (name === "attention_mask" ? 1 : 0));
      return [name, new Tensor("int64", values, [1, tokens.length])];
    });
    // One row for each token, or a single one from a model that pools them itself.
    const output = (await session.run(Object.fromEntries(inputs)))[session.outputNames[0] ?? ""];
    const rows = output?.data;
    if (!output || !(rows instanceof Float32Array)) throw new Error("its output is not a list of 32-bit floats");
    const sum = new Float32Array(output.dims.at(-1) ?? 0);
    const end = usesFirstToken ? sum.length : rows.length;
    for (let start = 0; start < end; start += sum.length) addScaled(sum, rows.subarray(start));
    return unit(sum);
  }

  // One text for each turn of the event loop, so that other calls, and the garbage collector, get theirs.
  const inTurn = pLimit(1);
  return async (texts) => {
    const vectors: Float32Array[] = [];
    for (const text of texts) vectors.push(await inTurn(() => letOthersRun().then(() => vectorOf(text))));
    return vectors;
  };
}
