/** Where a model's folder may hold its weights, the lightest first. */
export const WEIGHTS = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"];
/** Optional. Without it, the tokens' vectors are averaged. */
export const POOLING = "1_Pooling/config.json";
