export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] ?? 0) * (b[at] ?? 0);
  return sum;
}

export function addScaled(sum: Float32Array, vector: Float32Array, weight = 1): Float32Array {
  for (let at = 0; at < sum.length; at++) sum[at] = (sum[at] ?? 0) + (vector[at] ?? 0) * weight;
  return sum;
}

export function unit(vector: Float32Array): Float32Array {
  return addScaled(new Float32Array(vector.length), vector, 1 / (Math.sqrt(dot(vector, vector)) || 1));
}

export function bytesOf(vector: Float32Array): Buffer {
  return Buffer.from(vector.buffer, vector.byteOffset, vector.byteLength);
}
