/** Derives a whole elementwise primitive from its kernel and its partial derivatives. */

import { checkReal, checkSurplus } from "../core/checks.js";
import { roundTo } from "../core/create.js";
import type { Derivative } from "../core/derivative.js";
import { keyOf } from "../core/key.js";
import type { AnyPrimitive, RuleContext, Sample, Saves } from "../core/primitive.js";
import { operationName } from "../core/show.js";
import { apply } from "../core/stack.js";
import { literalOf, Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { sameType, type TensorType, type ValueType } from "../core/type.js";
import { mapComplex } from "../kernels/complex-arrays.js";
import { DTYPES, type DType } from "../kernels/dtype.js";
import type { Expr } from "../kernels/expr.js";
import * as lazy from "../kernels/lazy.js";
import { type Complex, sum } from "../kernels/math/complex.js";
import { compileScalar, type ScalarKernel } from "../kernels/wasm/scalar.js";
import { register } from "../registry/table.js";
import { conjugate } from "./complex-parts.js";
import { type Domain, promoteAndBroadcast } from "./operands.js";
import { batchAll, computeType } from "./structural.js";

/** Multiplies `t` by one partial derivative. The Jacobian is diagonal, so this serves both modes. */
export type PartialRule<Params = undefined> = (
  t: Tensor,
  inputs: readonly Tensor[],
  output: Tensor,
  params: Params,
) => Tensor;

type Interval = readonly [number, number];

interface Rules<Params>
  extends Pick<
    AnyPrimitive<Params>,
    "linear" | "selects" | "kinks" | "ignoresInput" | "fills" | "masked" | "forward" | "squared" | "squares" | "series"
  > {
  /** For a holomorphic function, whose partial derivatives then hold for complex numbers too. A test gives one part. */
  readonly complex?: (...args: Complex[]) => readonly Expr[];
  /** An operand of this value leaves the other exactly as it is. */
  readonly neutral?: number;
  /** Whether the result is a bool. */
  readonly isTest?: boolean;
  readonly saves?: Saves;
  /** Left out where the function is piecewise constant. */
  readonly partials?: readonly (PartialRule<Params> | null)[];
}

interface ElementwiseDeclaration<Params> extends Rules<Params> {
  kernel(params: Params): lazy.ElementFunction;
  readonly samples: readonly Sample<Params>[];
}

/** All inputs have one shape. The last gives the dtype. */
export function elementwisePrimitive<Params = undefined>(
  name: string,
  declaration: ElementwiseDeclaration<Params>,
): AnyPrimitive<Params> {
  const { kernel, complex, isTest, neutral, partials, ...shared } = declaration;
  const resultType = (types: readonly ValueType[]): ValueType => {
    const last = types[types.length - 1];
    if (isTest) return last.with("bool");
    return last.weak && types.some((type) => !type.weak && type.dtype !== "bool") ? last.with(last.dtype) : last;
  };
  const scalarKernels: Record<string, ScalarKernel | undefined> = {};
  const primitive: AnyPrimitive<Params> = register<Params>({
    name,
    ...shared,
    isElementwise: true,
    setsWeakness: true,
    differentiable: partials !== undefined,
    shape(types) {
      if (!complex) checkReal(operationName(name), types[types.length - 1]);
      return [resultType(types as ValueType[])];
    },
    kernel(inputs, params) {
      const idle = inputs.findIndex(({ node: { content } }) => content.kind === "literal" && content.value === neutral);
      return [idle < 0 ? lazy.map(kernel(params), inputs) : inputs[1 - idle]];
    },
    complexKernel: complex && ((inputs) => [mapComplex(complex, inputs, isTest ? 1 : 2)]),
    // Scalars, and tensors full of one value, never enter memory.
    shortcut(inputs, params) {
      const count = inputs.length;
      const first = inputs[0];
      const last = inputs[count - 1];
      const middle = inputs[count >> 1].storage;
      if (typeof first.storage !== "number" || typeof last.storage !== "number" || typeof middle !== "number")
        return null;
      const key = params === undefined ? last.type.dtype : last.dtype + keyOf(params);
      let run = scalarKernels[key];
      if (run === undefined) {
        if (!DTYPES[last.dtype].plain) return null;
        run = scalarKernels[key] = compileScalar(
          kernel(params),
          inputs.map(({ dtype }) => computeType(dtype)),
        );
      }
      const type = first.type === last.type && !isTest ? last.type : resultType(inputs.map((input) => input.type));
      return [new Tensor(type, run(first.storage, middle, last.storage))];
    },
    backward:
      partials && ((saved) => (cotangents, wanted) => pullBack(partials, saved, cotangents[0] as Tensor, wanted)),
    forward: shared.forward ?? (partials && ((tangents, call) => [pushForward(partials, call, tangents)])),
    batch: (inputs, params, context) => apply(primitive, batchAll(inputs, context), params),
  });
  return primitive;
}

function pullBack<Params>(
  partials: readonly (PartialRule<Params> | null)[],
  saved: RuleContext<Params>,
  cotangent: Tensor,
  wanted: readonly boolean[],
): Derivative[] {
  // The adjoint of multiplying by a complex number is multiplying by its conjugate.
  const t = conjugate(cotangent);
  return partials.map((partial, i) =>
    partial && wanted[i] ? conjugate(partial(t, saved.inputs, saved.outputs[0], saved.params)) : null,
  );
}

function pushForward<Params>(
  partials: readonly (PartialRule<Params> | null)[],
  call: RuleContext<Params>,
  tangents: readonly Derivative[],
): Derivative {
  return sumDerivatives(
    ...partials.map(
      (partial, i) => partial && tangents[i] && partial(tangents[i], call.inputs, call.outputs[0], call.params),
    ),
  );
}

interface Declaration extends Rules<undefined> {
  readonly kernel: lazy.ElementFunction;
  /** The default is "float". */
  readonly domain?: Domain;
  /** Where to sample each input. */
  readonly ranges?: readonly Interval[];
}

function declare(
  name: string,
  arity: number,
  { kernel, domain = "float", ranges = [], ...rules }: Declaration,
): AnyPrimitive<undefined> {
  const sample = (shape: number[], dtype: DType): Sample<undefined> => ({
    inputs: Array.from({ length: arity }, (_, i) => ({ shape, dtype, range: ranges[i] })),
  });
  const samples = [sample([5], "float64"), sample([], "float64")];
  if (domain !== "float") samples.push(sample([5], "int32"));
  if (rules.complex) samples.push(sample([3], "complex128"));
  return elementwisePrimitive(name, { ...rules, kernel: () => kernel, samples });
}

const isReady = (type: TensorType, domain: Domain): boolean => DTYPES[type.dtype].differentiable || domain === "any";

/**
 * An operation on each element of a tensor.
 * @group Tensors
 * @inline
 */
export type UnaryOperation = (x: TensorLike) => Tensor;

/**
 * An operation on pairs of elements, with promotion and broadcasting.
 * @group Tensors
 * @inline
 */
export type BinaryOperation = (a: TensorLike, b: TensorLike) => Tensor;

export function unary(name: string, declaration: Declaration): UnaryOperation {
  const primitive = declare(name, 1, declaration);
  const { domain = "float" } = declaration;
  const label = operationName(name);
  return function (x) {
    if (arguments.length > 1) checkSurplus(label, arguments, 1);
    return apply(
      primitive,
      x instanceof Tensor && isReady(x.type, domain) ? [x] : promoteAndBroadcast(label, [x], domain),
      undefined,
    )[0];
  };
}

export function binary(name: string, declaration: Declaration): BinaryOperation {
  const primitive = declare(name, 2, declaration);
  const { domain = "float" } = declaration;
  const label = operationName(name);
  const operands = (a: TensorLike, b: TensorLike): Tensor[] => {
    if (a instanceof Tensor && isReady(a.type, domain)) {
      if (b instanceof Tensor && sameType(a.type, b.type)) return [a, b];
      if (typeof b === "number" && DTYPES[a.dtype].differentiable)
        return [a, literalOf(a.type, roundTo(label, a.dtype, b))];
    }
    return promoteAndBroadcast(label, [a, b], domain);
  };
  return function (a, b) {
    if (arguments.length > 2) checkSurplus(label, arguments, 2);
    return apply(primitive, operands(a, b), undefined)[0];
  };
}

// Declared here because every forward rule sums its terms with it.
/**
 * `a + b`.
 * @group Binary
 * @example
 * ```ts
 * import { add } from "cotangent";
 *
 * console.log(add([[10], [20]], [1, 2]).toArray()); // [ [ 11, 12 ], [ 21, 22 ] ]
 * ```
 */
export const add: BinaryOperation = binary("Add", {
  domain: "number",
  kernel: (a, b) => a.add(b),
  complex: sum,
  linear: "all",
  partials: [(t) => t, (t) => t],
});

/** The sum of those that are not null. */
export function sumDerivatives(...terms: Derivative[]): Derivative {
  return terms.reduce((total, term) => (total && term ? add(total, term) : (total ?? term)), null);
}
