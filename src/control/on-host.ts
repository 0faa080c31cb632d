/** Plain JavaScript on the values of tensors, as a step of compiled or batched code. It has no derivative. */

import { filled, fromElements } from "../core/create.js";
import { pick, unpick } from "../core/marks.js";
import { usesHostMemory } from "../core/placement.js";
import { isFilled, operateOnPlanes } from "../core/planes.js";
import { withoutLayers } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { ValueType } from "../core/type.js";
import type { ElementArray } from "../kernels/dtype.js";
import { sameValues } from "../primitives/structural.js";
import { type Registered, register } from "../registry/table.js";
import { scanFlat } from "./scan-primitive.js";

interface HostParams {
  /** The operation that the user called. */
  readonly name: string;
  /** The length of the result, a float64 vector. */
  readonly size: number;
  readonly run: (inputs: readonly Tensor[]) => Float64Array;
}

const resultType = ({ size }: HostParams): ValueType => new ValueType([size], "float64");

const hostPrimitive: Registered<HostParams> = register<HostParams>({
  name: "OnHost",
  differentiable: false,
  setsWeakness: true,
  shape: (_, params) => [resultType(params)],
  shortcut: (inputs, params) =>
    inputs.every(({ device }) => usesHostMemory(device))
      ? [
          fromElements(
            resultType(params),
            withoutLayers(() => params.run(sameValues(inputs))),
          ),
        ]
      : null,
  storageKernel(planes, { name, run }, outputs, types) {
    const onArrays = (arrays: ElementArray[]): ElementArray[] => {
      const inputs = (types as ValueType[]).map((type) =>
        isFilled(type) ? fromElements(type, arrays.shift() as ElementArray) : filled(name, type, 0),
      );
      return [withoutLayers(() => run(inputs))];
    };
    return operateOnPlanes({ kind: "host", name, run: onArrays }, planes, outputs);
  },
  batch(inputs, params, { size, batched }): Tensor[] {
    const one = (_: readonly Tensor[], slices: readonly Tensor[]): Tensor[] =>
      hostPrimitive.apply(
        unpick(slices, batched).map((slice, i) => slice ?? inputs[i]),
        params,
      );
    return scanFlat(one, [], pick(inputs, batched), { length: size, reverse: false });
  },
  samples: [
    {
      inputs: [{ shape: [3] }],
      params: { name: "a sample", size: 3, run: ([x]) => Float64Array.from(x.data()).reverse() },
    },
  ],
});

/** Under `vmap`, `run` is called for each example in turn. */
export const onHost = (inputs: readonly Tensor[], params: HostParams): Tensor => hostPrimitive.apply(inputs, params)[0];
