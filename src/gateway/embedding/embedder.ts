import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Environment } from "../../config/resolve.ts";
import { ConfigError } from "../../config/setting.ts";
import { DEFAULT_MODEL } from "../../config/tables/gateway.ts";
import { asFailure } from "../../core/failure.ts";
import { cacheFolder, digest } from "../cache.ts";
import { redactorFor } from "../web.ts";
import type { Progress } from "./download.ts";
import { WEIGHTS } from "./files.ts";
import type { Embed, LoadedModel } from "./local.ts";

/** The default model is the quantised ONNX export of this one. */
const DEFAULT_ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2";
const HUB_NAME = /^\w[\w.-]*\/\w[\w.-]*$/;
/** After a fault, searches go by words for this long, so that a dead endpoint does not slow each of them. */
const REST_MS = 30_000;

/** `id` tells the vectors of one model from another's. */
export type Embedder = { id: string; embed: Embed; isEnglishOnly?: boolean };
/** An embedder, or why there is none. */
export type Embedding = Embedder | { missing: string };

/** Loads the model at its first use. */
function lazily(id: string, load: () => Promise<LoadedModel>): Embedder {
  let loaded: Promise<LoadedModel> | undefined;
  let fault = { until: 0, error: new Error() };
  return {
    id: digest(id),
    async embed(texts, purpose) {
      if (Date.now() < fault.until) throw fault.error;
      try {
        loaded ??= load();
        const { model = "", embed } = await loaded;
        // The e5 family was trained with these prefixes.
        const prefix = /(\b|_)e5(\b|_)/i.test(model) ? `${purpose}: ` : "";
        return await embed(
          texts.map((text) => prefix + text),
          purpose,
        );
      } catch (error) {
        loaded = undefined;
        fault = {
          until: Date.now() + REST_MS,
          error: new Error(`the embedding model failed: ${asFailure(error).message}`),
        };
        throw fault.error;
      }
    },
  };
}

async function loadFolder(folder: string): Promise<Embed> {
  return (await import("./local.ts")).loadLocalModel(folder);
}

/** Only with `download` is anything fetched from the model hub. */
export async function chooseEmbedding({ settings, sources }: Environment, download?: Progress): Promise<Embedding> {
  const named = settings["gateway.embedding-model"];
  const url = settings["gateway.embedding-url"];
  const model = !url && named === DEFAULT_ORIGINAL ? DEFAULT_MODEL : named;
  const source = sources["gateway.embedding-model"];
  if (model.toLowerCase() === "none") return { missing: "the embedding model is set to none" };
  if (url) {
    const key = settings["gateway.embedding-api-key"];
    const open = async (): Promise<LoadedModel> =>
      (await import("./endpoint.ts")).openEndpoint(url, key, source && model);
    return lazily(source ? `endpoint ${model}` : url, open);
  }

  const weights = source && WEIGHTS.map((file) => resolve(model, file)).find(existsSync);
  if (weights) {
    const open = async (): Promise<LoadedModel> => ({
      model: model.split(/[\\/]+/).findLast(Boolean),
      embed: await loadFolder(model),
    });
    return lazily(`${weights} ${statSync(weights).size}`, open);
  }
  if (!HUB_NAME.test(model)) {
    throw new ConfigError(`${source}: ${model} is neither a folder with an ONNX model nor a name like owner/model.`);
  }
  const folder = join(cacheFolder(settings), "models", model.replace("/", "--"));
  if (!existsSync(folder)) {
    if (!download) return { missing: `there is no model in ${folder}. Run mcp-redis index once, and restart` };
    try {
      const from = `${settings["gateway.model-hub"].replace(/\/+$/, "")}/${model}`;
      await (await import("./download.ts")).downloadModel(from, folder, loadFolder, download);
    } catch (error) {
      const cause = redactorFor(settings["gateway.model-hub"])(asFailure(error).message);
      return { missing: `the model ${model} could not be had: ${cause}` };
    }
  }
  const embedder = lazily(model, async () => ({ model, embed: await loadFolder(folder) }));
  return { ...embedder, isEnglishOnly: model === DEFAULT_MODEL };
}
