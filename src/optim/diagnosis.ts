/** An error whose words depend on values, from inside compiled or batched code. */

import { operateOnPlanes } from "../core/planes.js";
import type { Tensor } from "../core/tensor.js";
import type { ElementArray } from "../kernels/dtype.js";
import { batchAll, detach } from "../primitives/structural.js";
import { type Registered, register } from "../registry/table.js";

type Explain = (figures: number[]) => string;

/** Takes bools and then figures, all of one shape, and gives the bools again. */
const diagnosisPrimitive: Registered<{ readonly explain: Explain }> = register<{ readonly explain: Explain }>({
  name: "Diagnosis",
  differentiable: false,
  shape: ([failed]) => [failed],
  storageKernel(planes, { explain }, outputs, _, { backend }) {
    if (!backend.usesHostMemory) return [planes[0]];
    const run = ([failed, ...figures]: ElementArray[]): ElementArray[] => {
      const first = failed.findIndex(Boolean);
      if (first >= 0) throw new RangeError(explain(figures.map((values) => values[first])));
      return [failed];
    };
    return operateOnPlanes({ kind: "host", name: "a solver", run }, planes, outputs);
  },
  batch: (inputs, params, context) => diagnosisPrimitive.apply(batchAll(inputs, context), params),
  samples: [{ inputs: [{ shape: [2], dtype: "bool", range: [0, 0] }, { shape: [2] }], params: { explain: String } }],
});

/** Throws for the first example that failed. A GPU cannot, so the caller must still check the bool that this gives. */
export const diagnosed = (evidence: readonly Tensor[], explain: Explain): Tensor =>
  diagnosisPrimitive.apply(evidence.map(detach), { explain })[0];
