/** A function and a point, as flat lists of real numbers: the form in which finite differences and both modes can be compared. */

import { plainTangent, pushForward } from "../src/ad/accumulator.js";
import { TapedFunction } from "../src/ad/tape.js";
import { fromElements, fromValues } from "../src/core/create.js";
import type { Derivative } from "../src/core/derivative.js";
import { anywhere } from "../src/core/placement.js";
import type { FlatFunction } from "../src/core/primitive.js";
import type { Tensor } from "../src/core/tensor.js";
import { isDifferentiable, type TensorType, type ValueType } from "../src/core/type.js";
import { DTYPES } from "../src/kernels/dtype.js";
import { sizeOf } from "../src/kernels/layout.js";
import { orZeros } from "../src/primitives/structural.js";
import type { Random } from "./samples.js";

/**
 * A way to differentiate: `jvp` is forward mode; `vjp` and `grad` are reverse mode.
 * @group Checking gradients
 */
export type Mode = "forward" | "reverse";

const lengthOf = ({ shape, dtype }: TensorType): number => sizeOf(shape) * DTYPES[dtype].planes;

/** Never near zero, so that no term of a sum drops out. */
export const randomWeights = (length: number, random: Random): Float64Array =>
  Float64Array.from({ length }, () => (0.5 + random()) * (random() < 0.5 ? -1 : 1));

/** Named tensors, laid end to end. A complex element is two coordinates. */
export class Space {
  readonly starts: number[] = [];
  readonly length: number = 0;

  constructor(
    readonly types: readonly ValueType[],
    readonly names: readonly string[],
  ) {
    for (const type of types) {
      this.starts.push(this.length);
      this.length += lengthOf(type);
    }
  }

  pack(tensors: readonly Derivative[]): Float64Array {
    const vector = new Float64Array(this.length);
    for (const [i, tensor] of tensors.entries()) if (tensor) vector.set(tensor.data(), this.starts[i]);
    return vector;
  }

  part(vector: Float64Array, index: number): Float64Array {
    return vector.subarray(this.starts[index], this.starts[index] + lengthOf(this.types[index]));
  }

  tensor(vector: Float64Array, index: number): Tensor {
    const type = this.types[index];
    const values = this.part(vector, index);
    return DTYPES[type.dtype].element === "f64"
      ? fromElements(type, values.slice(), anywhere)
      : fromValues("checkGradients", values, type);
  }

  unpack(vector: Float64Array): Tensor[] {
    return this.types.map((_, i) => this.tensor(vector, i));
  }

  /** With null for a tensor of zeros, as the transforms pass it. */
  derivatives(vector: Float64Array): Derivative[] {
    return this.types.map((_, i) => (this.part(vector, i).some(Boolean) ? this.tensor(vector, i) : null));
  }

  /** Such as `args[0].w at [1, 2]`. */
  describe(coordinate: number): string {
    const index = this.starts.findLastIndex((start) => start <= coordinate);
    const { shape, dtype } = this.types[index];
    const { planes } = DTYPES[dtype];
    const offset = coordinate - this.starts[index];
    const element = shape.map((size, axis) => Math.floor(offset / planes / sizeOf(shape.slice(axis + 1))) % size);
    const part = planes === 1 ? "" : offset % 2 === 0 ? " (real part)" : " (imaginary part)";
    return `${this.names[index]}${shape.length > 0 ? ` at [${element.join(", ")}]` : ""}${part}`;
  }
}

export class Subject {
  readonly value: Float64Array;
  readonly outputs: Space;
  private readonly tensors: Tensor[];

  /**
   * @param f Takes and gives differentiable tensors only.
   * @param modes The derivatives that were taken to make `f`, innermost first.
   */
  constructor(
    readonly f: FlatFunction,
    readonly inputs: Space,
    readonly point: Float64Array,
    outputNames: () => readonly string[],
    readonly modes: readonly Mode[] = [],
  ) {
    this.tensors = inputs.unpack(point);
    const results = f(this.tensors);
    this.outputs = new Space(
      results.map(({ type }) => type),
      outputNames(),
    );
    this.value = this.outputs.pack(results);
  }

  at(point: Float64Array): Subject {
    return new Subject(this.f, this.inputs, point, () => this.outputs.names, this.modes);
  }

  /** The outputs at `point + step * direction`. All are NaN if `f` refuses that point, or changes its shape there. */
  along(direction: Float64Array): (step: number) => Float64Array {
    const { inputs, outputs, point, tensors } = this;
    const moves = tensors.map((_, i) => inputs.part(direction, i).some(Boolean));
    return (step) => {
      const moved = point.map((x, i) => x + step * direction[i]);
      try {
        const results = this.f(tensors.map((tensor, i) => (moves[i] ? inputs.tensor(moved, i) : tensor)));
        if (`${results.map(lengthOf)}` === `${outputs.types.map(lengthOf)}`) return outputs.pack(results);
      } catch {
        // It ran at the point itself, so this is the edge of its domain.
      }
      return new Float64Array(outputs.length).fill(Number.NaN);
    };
  }

  evaluate(): Float64Array {
    return this.outputs.pack(this.f(this.tensors));
  }

  push(direction: Float64Array): Float64Array {
    return this.outputs.pack(
      pushForward(this.f, this.tensors, this.inputs.derivatives(direction))[1].map(plainTangent),
    );
  }

  pull(weights: Float64Array): Float64Array {
    return this.inputs.pack(new TapedFunction(this.f, this.tensors).pull(this.outputs.derivatives(weights), true));
  }

  /** Its derivative as a function of the point and also of the seed, because rules must be differentiable in both. */
  derived(mode: Mode, random: Random): Subject {
    const { f, inputs, outputs } = this;
    const count = inputs.types.length;
    const [seeds, results, kind] = mode === "forward" ? [inputs, outputs, "tangent"] : [outputs, inputs, "cotangent"];
    const g: FlatFunction = (all) => {
      const [primals, given] = [all.slice(0, count), all.slice(count)];
      const found =
        mode === "forward"
          ? pushForward(f, primals, given)[1].map(plainTangent)
          : new TapedFunction(f, primals).pull(given, true);
      return found.map((derivative, i) => orZeros(derivative, results.types[i]));
    };
    const named = ({ names }: Space): string[] => names.map((name) => `the ${kind} of ${name}`);
    const space = new Space([...inputs.types, ...seeds.types], [...inputs.names, ...named(seeds)]);
    const point = Float64Array.from([...this.point, ...randomWeights(seeds.length, random)]);
    return new Subject(g, space, point, () => named(results), [...this.modes, mode]);
  }
}

/** `f` of its differentiable inputs alone, giving its differentiable outputs alone. */
export function differentiablePart(f: FlatFunction, inputs: readonly Tensor[]): FlatFunction {
  return (moving) => {
    let next = 0;
    return f(inputs.map((input) => (isDifferentiable(input) ? moving[next++] : input))).filter(isDifferentiable);
  };
}
