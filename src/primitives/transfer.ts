import { checkSurplus } from "../core/checks.js";
import { filled, fromElements } from "../core/create.js";
import { anywhere, backendFor } from "../core/placement.js";
import { denseElements } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import type { ValueType } from "../core/type.js";
import type { Backend, Device } from "../kernels/device.js";
import { register } from "../registry/table.js";
import { sameValues } from "./structural.js";

const cannotMove = (from: Backend, target: Backend): Error =>
  new Error(
    from.usesHostMemory
      ? `to: cannot move a tensor to ${target.name} inside a compiled loop or branch; move it before`
      : `to: cannot leave ${from.name} without waiting for it; use await toCpu(x) from "cotangent/webgpu", or await x.read()`,
  );

const toPrimitive = register<Backend>({
  name: "To",
  setsWeakness: true,
  shape: (inputs) => inputs,
  linear: "all",
  structure: "moves",
  movesTo: (target) => target,
  shortcut([x], target) {
    if (x.device === target || target === anywhere) return sameValues([x]);
    const elements = denseElements(x, "to");
    const type: ValueType = x.type;
    if (typeof elements === "number") return [filled("to", type, elements, target)];
    if (!elements.array) throw cannotMove(elements.backend, target);
    return [fromElements(type, elements.array.slice(), target, "to")];
  },
  // A compiled program runs on one device, which is the target if it has this call.
  storageKernel(inputs, target, _, __, { backend }) {
    if (backend !== target && target !== anywhere) throw cannotMove(backend, target);
    return inputs;
  },
  // Coming back would mean waiting, so a cotangent stays where it is, and the rest of the backward pass joins it.
  backward: () => (cotangents) => cotangents,
  forward: ([tangent], { params }): Tensor[] => [to(tangent as Tensor, params)],
  batch: ([x], target): Tensor[] => [to(x, target)],
  samples: [{ inputs: [{ shape: [2, 3] }], params: anywhere }],
});

/** The same values on `device`. */
export function to(x: Tensor, device: Device | "cpu"): Tensor {
  checkSurplus("to", arguments, 2);
  return toPrimitive.apply([x], backendFor("to", device ?? null))[0];
}
