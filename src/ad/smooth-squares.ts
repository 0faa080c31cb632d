/**
 * A norm has a kink at 0, but its square has none, and the chain rule through the kink would lose the square's second
 * derivative. So differentiation takes the two as one: at 0, it follows the square that is computed without a root.
 */

import type { AnyPrimitive, Variable } from "../core/primitive.js";
import { linearGroup } from "../core/primitive.js";
import type { Layer } from "../core/stack.js";
import { apply, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable } from "../core/type.js";
import { range } from "../kernels/layout.js";
import { square } from "../primitives/arithmetic.js";
import { equal, where } from "../primitives/logic.js";
import { castLike } from "../primitives/structural.js";
import type { Nested, Program } from "../staging/program.js";
import { memoised, subprogramsOf } from "../staging/program.js";
import { type ForwardPass, pushThrough } from "./push-through.js";

/** How to compute the square of a tensor. It is smooth if the tensor is a norm, or a view or a multiple of one. */
interface Square {
  readonly isSmooth: boolean;
  compute(): Tensor;
}

/** How often to apply a call to the square of its first input, to get that of its output. 0 if that does not give it. */
function repeatsFor(primitive: AnyPrimitive, areLiteral: readonly boolean[]): number {
  if (primitive.differentiable === false || areLiteral.includes(false, 1)) return 0;
  if (primitive.isView || (primitive.passes && areLiteral.length === 1)) return 1;
  const isFirst = areLiteral.map((_, i) => i === 0);
  return primitive.isElementwise && linearGroup(primitive, isFirst)?.length === 1 ? 2 : 0;
}

const mayGiveNorm: (program: Program) => boolean = memoised(({ equations, outputs }: Program) => {
  const norms = new Set<number>();
  const isNorm = ({ id }: Variable): boolean => norms.has(id);
  for (const equation of equations) {
    const { primitive, inputs } = equation;
    const passesNorm =
      inputs.some(isNorm) &&
      (primitive.nests ||
        repeatsFor(
          primitive,
          inputs.map(({ literal }) => !!literal),
        ));
    if (primitive.squared || passesNorm || subprogramsOf(equation).some(mayGiveNorm))
      for (const { id } of equation.outputs) norms.add(id);
  }
  return outputs.some(isNorm);
});

export class SmoothSquares implements Layer {
  private norms: WeakMap<Tensor, () => Tensor> | undefined;

  /** @param inner Differentiates what this passes on. */
  constructor(private readonly inner: Required<Pick<Layer, "process" | "tracks">>) {}

  /** For a tensor that becomes a variable in its own right. */
  forget(x: Tensor): void {
    this.norms?.delete(x);
  }

  note(x: Tensor, compute: () => Tensor): void {
    if (!this.inner.tracks(x)) return;
    this.norms ??= new WeakMap();
    this.norms.set(x, compute);
  }

  squareOf(x: Tensor): Square {
    const compute = this.norms?.get(x);
    return { isSmooth: compute !== undefined, compute: compute ?? (() => square(x)) };
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const { inner, norms } = this;
    if (primitive.nests && (inputs.some((x) => norms?.has(x)) || (params as Nested).programs.some(mayGiveNorm)))
      return this.throughPrograms(primitive, inputs, params as Nested);
    const outputs = inner.process(primitive, inputs, params);
    const { squared } = primitive;
    if (squared) this.note(outputs[0], () => squared(inputs, params));
    const smooth = norms?.get(inputs[0]);
    if (!smooth) return outputs;
    if (primitive.squares?.(inputs)) return [withLayer(inner, () => where(equal(inputs[0], 0), smooth(), outputs[0]))];
    const repeats = repeatsFor(
      primitive,
      inputs.map(({ isLiteral }) => isLiteral),
    );
    if (repeats > 0) this.note(outputs[0], repeated(primitive, inputs.slice(1), params, repeats, smooth));
    return outputs;
  }

  private throughPrograms(primitive: AnyPrimitive, inputs: readonly Tensor[], params: Nested): Tensor[] {
    if (!inputs.some((x) => this.inner.tracks(x))) return this.inner.process(primitive, inputs, params);
    const given = inputs.map((x) => this.squareOf(x));
    const [outputs, squares] = withLayer(this.inner, () => pushThrough(SQUARES, primitive, inputs, params, given));
    for (const [i, { isSmooth, compute }] of squares.entries()) if (isSmooth) this.note(outputs[i], compute);
    return outputs;
  }
}

// Apart from `process`, so that the closure does not keep the norm itself alive.
function repeated(
  primitive: AnyPrimitive,
  others: readonly Tensor[],
  params: unknown,
  repeats: number,
  smooth: () => Tensor,
): () => Tensor {
  return () => range(repeats).reduce((x) => apply(primitive, [x, ...others], params)[0], smooth());
}

const ROUGH: Square = { isSmooth: false, compute: () => square(0) };

const SQUARES: ForwardPass<Square, boolean> = {
  key: "squares",
  absent: ROUGH,
  run(f, inputs, squares) {
    const layer = new SmoothSquares({ process: apply, tracks: isDifferentiable });
    for (const [i, { isSmooth, compute }] of squares.entries()) if (isSmooth) layer.note(inputs[i], compute);
    const outputs = withLayer(layer, () => f(inputs));
    return [outputs, outputs.map((x) => layer.squareOf(x))];
  },
  formOf: ({ isSmooth }) => isSmooth,
  join: (a, b) => a || b,
  typesOf: (isSmooth, type) => (isSmooth ? [type] : []),
  flatten: ({ compute }, isSmooth, type) => (isSmooth ? [castLike(compute(), type)] : []),
  unflatten: ([smooth], isSmooth) => (isSmooth ? { isSmooth, compute: () => smooth } : ROUGH),
};
