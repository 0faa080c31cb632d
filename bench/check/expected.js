import { inputsFor, mapArrays } from "../workloads/catalog.js";
import { dot, matmul } from "./layers.js";
import { MODELS } from "./models.js";
import { entryOf, probesFor, project } from "./probes.js";

/** @import { Sizes, Workload } from "../workloads/catalog.js" */
/** @typedef {{ name: string, length: number, projections: number[] }} ExpectedOutput */

/** @type {(name: string, length: number, projection: (probe: import("./probes.js").Probe) => number) => ExpectedOutput} */
const expectedOutput = (name, length, projection) => ({ name, length, projections: probesFor(length).map(projection) });

/**
 * What each output must project to: the value, then in gradient mode one gradient for each parameter. A gradient's
 * projection is a directional derivative, which a central difference gives.
 * @type {(workload: Workload, sizes: Sizes, mode: "value" | "gradient") => ExpectedOutput[]}
 */
export function expectedOutputs(workload, sizes, mode) {
  const inputs = inputsFor(workload, sizes);
  const [params, data] = [inputs.params, inputs.data].map((arrays) =>
    mapArrays(arrays, (a) => new Float64Array(a.data)),
  );
  if (workload.model === "matmul") {
    const { n } = sizes;
    return [
      expectedOutput("value", n * n, ({ left, right }) => dot(matmul(left, params.a, n), matmul(params.b, right, n))),
    ];
  }

  /** @param {typeof params} at */
  const evaluate = (at) => {
    const result = MODELS[workload.model](at, data, sizes);
    if (typeof result === "number") return [result];
    return mode === "gradient" ? [dot(result, data.weights)] : result;
  };
  const value = evaluate(params);
  const expectedValue = expectedOutput("value", value.length, (probe) => project(value, probe));
  if (mode === "value") return [expectedValue];

  // A longer step loses less to rounding, but would cross kinks.
  const step = workload.hasKinks ? 1e-7 : 1e-5;
  const gradients = Object.entries(params).map(([name, array]) =>
    expectedOutput(`gradient of ${name}`, array.length, (probe) => {
      const [[ahead], [behind]] = [step, -step].map((h) =>
        evaluate({ ...params, [name]: array.map((x, i) => x + h * entryOf(probe, i)) }),
      );
      return (ahead - behind) / (2 * step);
    }),
  );
  return [expectedValue, ...gradients];
}
