import { jit, setThreads, tensor, valueAndGrad } from "../../../dist/index.js";
import { mapArrays } from "../../workloads/catalog.js";
import { timer } from "../timer.js";
import { MODELS } from "./models.js";

/** @import { Tensor } from "../../../dist/index.js" */

/** The real inner product of a routine's result with its weights. @type {(result: Tensor, weights: Tensor) => Tensor} */
const weightedSum = (result, weights) =>
  (result.dtype === "complex64" ? result.mul(weights.conj()).real() : result.mul(weights)).sum();

async function openWebGpu() {
  const { webgpu } = await import("../../../dist/webgpu.js").catch((cause) => {
    throw new Error(`cotangent/webgpu did not load: ${cause.message}`, { cause });
  });
  return webgpu();
}

/** @type {import("../../measure.js").Prepare} */
export async function prepare(job, { model, kind }, inputs) {
  if (job.threads) setThreads(job.threads);
  if (job.nativeCache) (await import("../../../dist/native.js")).useNative({ cacheDirectory: job.nativeCache });
  const device = job.device === "webgpu" ? await openWebGpu() : undefined;
  const [params, data] = [inputs.params, inputs.data].map((arrays) =>
    mapArrays(arrays, ({ data, shape, dtype }) => tensor(data, { shape, dtype, device })),
  );

  /** @type {(p: typeof params, d: typeof data) => Tensor} */
  const value = (p, d) => MODELS[model](p, d, job.sizes);
  /** @type {typeof value} */
  const loss = kind === "routine" ? (p, d) => weightedSum(value(p, d), d.weights) : value;
  const f = job.mode === "gradient" ? valueAndGrad(loss) : value;
  const run = kind === "eager" ? f : jit(f);

  /** @type {any} */
  let result;
  /** @returns {Tensor[]} */
  const outputs = () =>
    job.mode === "gradient" ? [result[0], ...Object.keys(params).map((name) => result[1][name])] : [result];
  return {
    time: timer(() => {
      // On the CPU a call returns finished tensors.
      result = run(params, data);
      // The GPU queue runs in order, so one element of the last output waits for them all without a large transfer.
      if (device) return outputs().at(-1).reshape([-1]).slice(0).read();
    }),
    read: () => Promise.all(outputs().map((output) => output.read())),
  };
}
