import type { Backend } from "../kernels/device.js";
import type { DType } from "../kernels/dtype.js";
import { DTYPES } from "../kernels/dtype.js";
import type { Shape } from "../kernels/layout.js";
import type { Lazy } from "../kernels/lazy.js";
import { checkSize } from "./checks.js";
import type { Planes } from "./planes.js";
import { operationName } from "./show.js";
import type { Tensor } from "./tensor.js";
import { type TensorType, ValueType } from "./type.js";

/**
 * A tangent or cotangent. `null` is zero.
 * @group Primitives
 */
export type Derivative = Tensor | null;

/** A cotangent that is zero outside a small region. The tape gathers these, so that many cost one pass over the whole. */
export class SparseCotangent {
  /** @param flatIndices Where each of `values` goes, in the flattened input. */
  constructor(
    readonly values: Tensor,
    readonly flatIndices: () => Tensor,
    readonly toDense: () => Tensor,
  ) {}
}

/**
 * Maps the cotangents of a call's outputs to those of its inputs. It need compute only those that are `wanted`.
 * Cotangents are tensors, except at unused-gradient indices and for outputs that are not differentiable, where they may be `null`.
 * @group Primitives
 */
export type BackwardFunction = (cotangents: readonly Derivative[], wanted: readonly boolean[]) => readonly Derivative[];

/**
 * One call of a primitive, as its rules see it. A backward rule finds only what `saves` lists in `inputs` and `outputs`.
 * @group Primitives
 */
export interface RuleContext<Params> {
  /** The call's inputs. */
  readonly inputs: readonly Tensor[];
  /** The call's outputs. */
  readonly outputs: readonly Tensor[];
  /** The call's parameters. */
  readonly params: Params;
  /** The shape and dtype of every input, saved or not. */
  readonly inputTypes: readonly TensorType[];
  /** The shape and dtype of every output, saved or not. */
  readonly outputTypes: readonly TensorType[];
}

/**
 * The inputs and outputs that a backward rule reads, by index. The tape keeps no other alive.
 * @group Primitives
 */
export interface Saves {
  /** Indices of inputs. */
  readonly inputs?: readonly number[] | "all";
  /** Indices of outputs. */
  readonly outputs?: readonly number[] | "all";
}

/** Runs a closure where the tensors that it captured mean something, translating the lists it takes and the one it gives. */
export type Scope = (
  lists: readonly (readonly Derivative[])[],
  run: (lists: Derivative[][]) => readonly Derivative[],
) => Derivative[];

/**
 * What a batching rule knows besides its inputs.
 * @group Primitives
 */
export interface BatchContext {
  /** The length of the batch axis. */
  readonly size: number;
  /** Which inputs have the batch as an extra first axis. At least one does. */
  readonly batched: readonly boolean[];
  /** Marks an output as the same for the whole batch, and so without the axis. @internal */
  unbatched(output: Tensor): Tensor;
  /** Goes back under this `vmap` later. Its results all have the batch axis. @internal */
  reenter(batched: readonly (readonly boolean[] | true)[]): Scope;
}

/**
 * An input for `checkPrimitive` to draw at random.
 * @group Primitives
 */
export interface SampleInput {
  /** The tensor's shape. */
  readonly shape: Shape;
  /** The default is float64. */
  readonly dtype?: DType;
  /** The least and greatest values. The default is -2 to 2. */
  readonly range?: readonly [number, number];
}

/**
 * A valid call, as plain data.
 * @group Primitives
 */
export interface Sample<Params> {
  /** The inputs to draw. */
  readonly inputs: readonly SampleInput[];
  /** The parameters to pass. */
  readonly params?: Params;
  /** The primitive's inputs, where some must be computed from those that are drawn. @internal */
  complete?(drawn: readonly Tensor[]): readonly Tensor[];
}

/**
 * All that transforms need to know of an operation. Rules are written with tensor operations, so they are
 * differentiable, batchable and compilable themselves.
 * @group Primitives
 */
export interface PrimitiveRules<Params> {
  /** Unique in the registry. */
  readonly name: string;
  /** The types of the outputs. Throws for invalid inputs. */
  shape(inputs: readonly TensorType[], params: Params): readonly TensorType[];
  /** What `backward` reads. The default is nothing. */
  readonly saves?: Saves;
  /** Outputs whose cotangent `backward` accepts as `null`, so that the tape builds no zeros. One that does arrive must be honoured. */
  readonly unusedGradients?: readonly number[] | "all";
  /** `false` if the outputs are constants to differentiation. */
  readonly differentiable?: boolean;
  /** Makes the closure for reverse mode. */
  backward?(saved: RuleContext<Params>): BackwardFunction;
  /** The tangents of the outputs, from those of the inputs. At least one of those is not `null`. */
  forward?(tangents: readonly Derivative[], call: RuleContext<Params>): readonly Derivative[];
  /** The outputs for a whole batch, each with the batch as its first axis. */
  batch?(inputs: readonly Tensor[], params: Params, context: BatchContext): readonly Tensor[];
  /** Valid calls, for `checkPrimitive`. */
  readonly samples: readonly Sample<Params>[];
}

/** Counts the calls of derivative rules that users wrote. Unlike built-in ones, those may keep the tensors that they see. */
export const userRules = { calls: 0 };

/** How a primitive computes, and the hooks that only built-in ones need. */
export interface Internals<Params> {
  /** Sees half-precision inputs as float32. */
  kernel?(inputs: readonly Lazy[], params: Params, outputs: readonly TensorType[]): readonly Lazy[];
  /** Used when an input or an output is complex. */
  complexKernel?(inputs: readonly Planes[], params: Params, outputs: readonly TensorType[]): readonly Planes[];
  /** Lets `kernel` serve each complex plane in turn: "linear" if it only adds values, "moves" if it does not even look at them. */
  readonly structure?: "linear" | "moves";
  /** Whether its output is a view of its one input. */
  readonly isView?: boolean;
  /** Sees every dtype as it is stored. */
  storageKernel?(
    inputs: readonly Planes[],
    params: Params,
    outputs: readonly TensorType[],
    types: readonly TensorType[],
  ): readonly Planes[];
  /** A way to run eagerly without a plan. Null where it does not apply. */
  shortcut?(inputs: readonly Tensor[], params: Params): Tensor[] | null;
  /** For a primitive that only guides differentiation: its outputs are its inputs from this index on. */
  passesFrom?(params: Params): number;
  /** Whether `shape` gives `ValueType`s, and so decides weakness itself. */
  readonly setsWeakness?: boolean;
  /** Whether the outputs are constant in this input, as far as differentiation goes. */
  ignoresInput?(index: number, params: Params): boolean;
  /** Whether its backward rule gives exact zeros for what the output did not take. */
  readonly masks?: boolean;
  savesFor?(params: Params): Saves;
  /** For a transfer: the device that it moves its input to. */
  movesTo?(params: Params): Backend;
  /** Parameters under which the call has further outputs, after the usual ones, for its backward rule. */
  whenTaped?(params: Params): Params;
  /** Wraps the closures among the parameters. Gives `params` itself if there are none. */
  rescope?(params: Params, scope: Scope): Params;
}

/**
 * A registered operation.
 * @group Primitives
 */
export interface Primitive<Params = unknown> extends PrimitiveRules<Params> {
  /** Runs it under all active transforms. Inputs are neither promoted nor broadcast. */
  apply(inputs: readonly Tensor[], params?: Params): Tensor[];
}

export type AnyPrimitive<Params = unknown> = PrimitiveRules<Params> & Internals<Params>;

/** Validates a call and gives the types of its outputs. A result made only of bare numbers stays weak. */
export function outputTypes<Params>(
  primitive: AnyPrimitive<Params>,
  inputs: readonly { type: ValueType }[],
  params: Params,
): readonly ValueType[] {
  const types = inputs.map(({ type }) => type);
  const outputs = primitive.shape(types, params);
  if (primitive.setsWeakness) return outputs as readonly ValueType[];
  const weak =
    types.some((type) => type.weak) && types.every((type) => type.weak || !DTYPES[type.dtype].differentiable);
  return outputs.map((output) => {
    const isWeak = weak && output.dtype === "float64";
    if (output instanceof ValueType) return output.with(output.dtype, isWeak);
    checkSize(operationName(primitive.name), output);
    return new ValueType(output.shape, output.dtype, isWeak);
  });
}
