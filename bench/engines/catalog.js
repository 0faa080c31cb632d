/**
 * Each engine's folder, whose `prepare.js` exports a `Prepare`, and where it can run.
 * @type {Record<string, { folder: string, isJsPeer?: boolean, webgpu?: boolean }>}
 */
export const ENGINES = {
  cotangent: { folder: "cotangent", webgpu: true },
  "jax-js": { folder: "jax-js", isJsPeer: true, webgpu: true },
  "tfjs-wasm": { folder: "tfjs", isJsPeer: true },
  "tfjs-cpu": { folder: "tfjs", isJsPeer: true },
  jax: { folder: "jax" },
};
