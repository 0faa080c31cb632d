import * as tf from "@tensorflow/tfjs";
import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
import { mapArrays } from "../../workloads/catalog.js";
import { timer } from "../timer.js";
import { MODELS } from "./models.js";

/** @param {import("../../workloads/random.js").HostArray} array */
function upload({ data, shape, dtype }) {
  if (dtype !== "complex64") return tf.tensor(dtype === "float64" ? new Float32Array(data) : data, shape);
  const [real, imag] = [0, 1].map((part) =>
    tf.tensor(
      data.filter((_, i) => i % 2 === part),
      shape,
    ),
  );
  return tf.complex(real, imag);
}

/** @type {import("../../measure.js").Prepare} */
export async function prepare(job, { model }, inputs) {
  if (!MODELS[model]) throw new Error("it has no such operation");
  // Production mode drops its run-time checks.
  tf.enableProdMode();
  if (globalThis.document) setWasmPaths("/");
  const backend = job.engine.replace("tfjs-", "");
  if (!(await tf.setBackend(backend))) throw new Error(`its ${backend} back end did not start`);

  const [params, data] = [mapArrays(inputs.params, upload), mapArrays(inputs.data, upload)];
  const names = Object.keys(params);
  const valueAndGrads = tf.valueAndGrads((...leaves) =>
    MODELS[model](Object.fromEntries(names.map((name, i) => [name, leaves[i]])), data, job.sizes),
  );
  const run = () => {
    if (job.mode === "value") return [MODELS[model](params, data, job.sizes)];
    const { value, grads } = valueAndGrads(Object.values(params));
    return [value, ...grads];
  };

  /** @type {tf.Tensor[]} */
  let outputs = [];
  return {
    compilesNothing: true,
    // Both back ends compute each operation before they return.
    time: timer(() => {
      tf.dispose(outputs);
      outputs = tf.tidy(run);
    }),
    read: () => Promise.all(outputs.map((output) => output.data())),
  };
}
