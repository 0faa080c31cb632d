import "./polyfills.js";
import {
  blockUntilReady,
  defaultDevice,
  getWebGPUDevice,
  init,
  jit,
  numpy as np,
  tree,
  valueAndGrad,
} from "@jax-js/jax";
import { mapArrays } from "../../workloads/catalog.js";
import { timer } from "../timer.js";
import { MODELS } from "./models.js";

/** It has no complex dtype, and takes a pair of real arrays instead. @param {import("../../workloads/random.js").HostArray} array */
function upload({ data, shape, dtype }) {
  if (dtype !== "complex64") return np.array(data, { shape, dtype });
  const [real, imag] = [0, 1].map((part) =>
    np.array(
      data.filter((_, i) => i % 2 === part),
      { shape },
    ),
  );
  return { real, imag };
}

/** @param {np.Array | { real: np.Array, imag: np.Array }} output */
const download = (output) => ("imag" in output ? np.stack([output.real.ref, output.imag.ref], -1) : output.ref).data();

/** @type {import("../../measure.js").Prepare} */
export async function prepare(job, { model, kind }, inputs) {
  const device = job.device === "webgpu" ? "webgpu" : "wasm";
  await init(device);
  defaultDevice(device);
  const queue = device === "webgpu" ? getWebGPUDevice().queue : undefined;
  const [params, data] = await blockUntilReady([mapArrays(inputs.params, upload), mapArrays(inputs.data, upload)]);
  // Only cotangent differentiates the routines.
  const modelData = kind === "routine" ? {} : data;

  /** @type {(p: typeof params, d: typeof data) => any} */
  const value = (p, d) => MODELS[model](p, d, job.sizes);
  const f = job.mode === "gradient" ? valueAndGrad(value) : value;
  // Its `solve` throws under `jit`.
  const run = kind === "eager" || model === "solve" ? f : jit(f);

  /** @type {any} */
  let result = [];
  return {
    time: timer(async () => {
      tree.dispose(result);
      result = await blockUntilReady(run(tree.ref(params), tree.ref(modelData)));
      if (queue) await queue.onSubmittedWorkDone();
    }),
    read() {
      const outputs =
        job.mode === "gradient" ? [result[0], ...Object.keys(params).map((name) => result[1][name])] : [result];
      return Promise.all(outputs.map(download));
    },
  };
}
