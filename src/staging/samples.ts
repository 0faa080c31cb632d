import type { Sample } from "../core/primitive.js";
import type { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import { stage } from "./stage.js";
import { Subprogram } from "./subprogram.js";

/** A sample whose inputs are float64 vectors of 3. Its programs are staged on demand, not on import. */
export function stagedSample<Params>(
  inputs: Sample<Params>["inputs"],
  params: (staged: (count: number, f: (inputs: readonly Tensor[]) => Tensor[]) => Subprogram) => Params,
): Sample<Params> {
  const vector = new ValueType([3], "float64");
  return {
    inputs,
    get params(): Params {
      return params((count, f) => new Subprogram(stage("jit", f, Array(count).fill(vector)).program));
    },
  };
}
