/** The bottom of the interpreter stack: runs one primitive on real values. */

import { BoundedCache } from "../kernels/cache.js";
import { range, sizeOf } from "../kernels/layout.js";
import { Compiled } from "./compiled.js";
import { identityKey, keyOf } from "./key.js";
import { backendKey, backendOf, checkSupported } from "./placement.js";
import { type Lowering, literalPlanes, narrow, type Planes, widen } from "./planes.js";
import { type AnyPrimitive, outputTypes } from "./primitive.js";
import { operationName } from "./show.js";
import { layoutKey } from "./storage.js";
import type { Tensor } from "./tensor.js";
import { isComplex, type TensorType } from "./type.js";

/** A primitive's outputs as lazy arrays. Eager calls and compiled programs both come through here. */
export function lowerPrimitive(
  primitive: AnyPrimitive,
  inputs: readonly Planes[],
  params: unknown,
  types: readonly TensorType[],
  outputs: readonly TensorType[],
  lowering: Lowering,
): readonly Planes[] {
  const { kernel, complexKernel, storageKernel, structure } = primitive;
  if (!lowering.backend.hasFloat64)
    for (const type of [...types, ...outputs]) checkSupported(operationName(primitive.name), lowering.backend, type);
  const mayAct = primitive.isEffect || primitive.nests;
  if (!mayAct && outputs.every(({ shape }) => sizeOf(shape) === 0))
    return outputs.map((type) => literalPlanes(type, 0));
  if (storageKernel) return storageKernel(inputs, params, outputs, types, lowering);
  const computes = structure !== "moves";
  const operands = computes ? inputs.map((planes, i) => planes.map((plane) => widen(plane, types[i]))) : inputs;
  const hasComplex = types.some(isComplex) || outputs.some(isComplex);
  let results: readonly Planes[];
  if (kernel && (!hasComplex || (structure && !complexKernel))) {
    const byPlane = range(hasComplex ? 2 : 1).map((plane) =>
      kernel(
        operands.map((planes) => planes[plane] ?? planes[0]),
        params,
        outputs,
        lowering,
      ),
    );
    results = outputs.map((_, i) => byPlane.map((plane) => plane[i]));
  } else if (complexKernel) results = complexKernel(operands, params, outputs);
  else
    throw new TypeError(
      `${operationName(primitive.name)}: complex tensors are not supported; apply it to real(z), imag(z) or abs(z)`,
    );
  return computes ? results.map((planes, i) => planes.map((plane) => narrow(plane, outputs[i]))) : results;
}

/** Plans hold sizes; the machine code behind them does not, and is cached apart. */
const plans = new BoundedCache<string, Compiled>(1024);

export function evaluate(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
  return primitive.shortcut?.(inputs, params) ?? evaluateByPlan(primitive, inputs, params);
}

function evaluateByPlan(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
  const name = operationName(primitive.name);
  const backend = backendOf(inputs, name);
  let key = `${identityKey(primitive)}${backendKey(backend)}${params === undefined ? "" : keyOf(params)}`;
  for (const input of inputs) key += input.type.key + layoutKey(input);
  let compiled = plans.get(key);
  if (!compiled) {
    const outputs = outputTypes(primitive, inputs, params);
    const types = inputs.map(({ type }) => type);
    compiled = plans.set(
      key,
      new Compiled(
        backend,
        name,
        inputs,
        outputs,
        (planes, lowering) => lowerPrimitive(primitive, planes, params, types, outputs, lowering),
        false,
      ),
    );
  }
  return compiled.run(inputs);
}
