import type { SparseCotangent } from "../core/derivative.js";
import type { Lowering } from "../core/planes.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { apply } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorType } from "../core/type.js";
import type { Lazy } from "../kernels/lazy.js";
import { register } from "../registry/table.js";

type Shared =
  | "name"
  | "samples"
  | "structure"
  | "isView"
  | "keepsOrder"
  | "isCast"
  | "isElementwise"
  | "fills"
  | "shortcut"
  | "setsWeakness"
  | "complexKernel"
  | "couples"
  | "mixes";

interface LinearDeclaration<Params> extends Pick<AnyPrimitive<Params>, Shared> {
  shape(x: TensorType, params: Params): TensorType;
  kernel?(x: Lazy, params: Params, output: TensorType, lowering: Lowering): Lazy;
  transpose(cotangent: Tensor, params: Params, x: TensorType): Tensor | SparseCotangent;
  /** The parameters that do the same under a leading batch axis. The default is the same ones. */
  batched?(params: Params, size: number): Params;
}

/** Declares a linear map of one tensor. Its transpose is its backward rule, and it is its own forward rule. */
export function linear<Params = undefined>(
  declaration: LinearDeclaration<Params>,
): (x: Tensor, params: Params) => Tensor {
  const { shape, kernel, transpose, batched = (params) => params, ...shared } = declaration;
  const run = (x: Tensor, params: Params): Tensor => apply(primitive, [x], params)[0];
  const primitive: AnyPrimitive<Params> = register<Params>({
    ...shared,
    linear: "all",
    shape: ([x], params) => [shape(x, params)],
    kernel: kernel && (([x], params, [output], lowering) => [kernel(x, params, output, lowering)]),
    backward:
      ({ params, inputTypes }) =>
      ([cotangent]) => [transpose(cotangent as Tensor, params, inputTypes[0]) as Tensor],
    forward: ([tangent], { params }) => [run(tangent as Tensor, params)],
    batch: ([x], params, { size }) => [run(x, batched(params, size))],
  });
  return run;
}

/** The same axes, behind a batch axis. */
export const shifted = (axes: readonly number[]): number[] => axes.map((axis) => axis + 1);
