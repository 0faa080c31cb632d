/**
 * V f(w) Vᵀ, with derivatives that do not go through those of V. In the eigenbasis of A, term k of the Taylor series of f(A + E)
 * is the sum over paths i₀ … iₖ of the divided difference f[w(i₀), …, w(iₖ)] times E(i₀, i₁) … E(iₖ₋₁, iₖ). A divided difference
 * has a limit where eigenvalues meet, so every order is finite there.
 */

import { plainTangent, pushForward } from "../ad/accumulator.js";
import { vanishing } from "../ad/vanishing.js";
import { checkSize, synchronous } from "../core/checks.js";
import type { FlatFunction } from "../core/primitive.js";
import { show, showType } from "../core/show.js";
import { hasLayers } from "../core/stack.js";
import { Tensor } from "../core/tensor.js";
import { isComplex } from "../core/type.js";
import { callOf, callPrimitive } from "../jit/call.js";
import { range, sameShape } from "../kernels/layout.js";
import { einsum } from "../library/einsum.js";
import { abs, add, div, maximum, minimum, mul, sub } from "../primitives/arithmetic.js";
import { equal, greater, lessEqual, logicalAnd, logicalOr, where } from "../primitives/logic.js";
import { product } from "../primitives/matmul.js";
import {
  castLike,
  constantLike,
  detach,
  ensureBroadcast,
  ensureShape,
  moveAxis,
  orZeros,
} from "../primitives/structural.js";
import { withRulesStaged } from "../staging/closures.js";
import { withoutEffects } from "../staging/effects.js";
import { replaying } from "../staging/replay.js";
import { stage } from "../staging/stage.js";
import { Batcher } from "../vmap/batcher.js";
import { asRow, columnsOf, inner, outer, symmetric } from "./matrices.js";
import { eighPrimitive } from "./spectral.js";

const NAME = "linalg.symmetricFunction";

type Elementwise = (x: Tensor) => Tensor;

/** Gauss's rule of three points for a mean over -1/2 to 1/2. */
const GAUSS = [
  [-Math.sqrt(0.15), 5 / 18],
  [0, 8 / 18],
  [Math.sqrt(0.15), 5 / 18],
];

/** Nodes farther apart than this share of their size, or of 1, always take the quotient. */
const NEAR = 1 / 16;

const slopeOf =
  (f: Elementwise): Elementwise =>
  (x) =>
    orZeros(plainTangent(pushForward(([at]) => [f(at)], [x], [constantLike(x.type, 1)])[1][0]), x.type);

/** A divided difference over nodes that are close, from the derivative of its order. */
function confluent(f: Elementwise, nodes: readonly Tensor[]): Tensor {
  const order = nodes.length - 1;
  const derivative = range(order).reduce(slopeOf, f);
  const centre = div(nodes.reduce(add), nodes.length);
  if (order > 1)
    return div(
      derivative(centre),
      range(order, 1).reduce((factorial, k) => factorial * k),
    );
  const gap = sub(nodes[1], nodes[0]);
  return GAUSS.map(([place, weight]) => mul(derivative(add(centre, mul(gap, place))), weight)).reduce(add);
}

/**
 * Newton's table, over nodes in rising order. Each entry has a bound on its rounding error. The estimate from derivatives takes a
 * quotient's place only if it lies within that bound, so no scale of `f` has to be guessed.
 */
function dividedDifference(f: Elementwise, nodes: readonly Tensor[], epsilon: number): Tensor {
  let column = nodes.map(f).map((value) => ({ value, error: mul(abs(detach(value)), 4 * epsilon) }));
  for (let order = 1; order < nodes.length; order++) {
    column = column.slice(1).map((upper, i) => {
      const [lower, low, high] = [column[i], nodes[i], nodes[i + order]];
      const gap = sub(high, low);
      const quotient = div(sub(upper.value, lower.value), gap);
      const error = div(add(upper.error, lower.error), gap);
      const estimate = confluent(f, nodes.slice(i, i + order + 1));
      const [plain, smooth] = [detach(quotient), detach(estimate)];
      const isNear = logicalAnd(
        lessEqual(gap, mul(maximum(abs(high), 1), NEAR)),
        greater(error, mul(abs(plain), 64 * epsilon)),
      );
      const isBetter = logicalOr(equal(gap, 0), logicalAnd(isNear, lessEqual(abs(sub(smooth, plain)), error)));
      return {
        value: where(isBetter, estimate, quotient),
        error: where(isBetter, mul(abs(smooth), 4096 * epsilon), add(error, mul(abs(plain), epsilon))),
      };
    });
  }
  return column[0].value;
}

function sorted(values: readonly Tensor[]): Tensor[] {
  const list = [...values];
  for (let end = list.length - 1; end > 0; end--)
    for (let i = 0; i < end; i++)
      [list[i], list[i + 1]] = [minimum(list[i], list[i + 1]), maximum(list[i], list[i + 1])];
  return list;
}

/** Term `order` of the series, in the eigenbasis. `f` takes any number of spectra, on a first axis. */
function term(f: Elementwise, order: number, w: Tensor, change: Tensor, epsilon: number): Tensor {
  const [batch, n] = [w.shape.slice(0, -1), columnsOf(w)];
  const paths = range(order + 1).map(() => n);
  checkSize(`${NAME}: its derivative of order ${order}`, { shape: [...batch, ...paths], dtype: w.dtype });
  const nodes = paths.map((_, step) => {
    const along = ensureShape(w, [...batch, ...paths.map((_, axis) => (axis === step ? n : 1))]);
    return moveAxis(
      ensureShape(ensureBroadcast(along, [...batch, ...paths]), [...batch, n ** order, n]),
      batch.length,
      0,
    );
  });
  const differences = moveAxis(dividedDifference(f, sorted(nodes), epsilon), 0, batch.length);
  let sums = mul(
    ensureShape(differences, [...batch, n, n, n ** (order - 1)]),
    ensureShape(change, [...batch, n, n, 1]),
  );
  for (let left = order - 2; left >= 0; left--)
    sums = einsum("...ikjr,...kj->...ijr", ensureShape(sums, [...batch, n, n, n, n ** left]), change);
  return ensureShape(sums, change.shape);
}

/** `a` is float64. */
export function applyToSpectrum(a: Tensor, f: (w: Tensor) => unknown): Tensor {
  const fixed = detach(a);
  const [w, v] = eighPrimitive.apply([fixed]);
  let epsilon = Number.EPSILON;
  const checked: FlatFunction = ([values]) => {
    const result = synchronous(NAME, f(values));
    if (!(result instanceof Tensor) || !sameShape(result.shape, w.shape) || isComplex(result))
      throw new TypeError(
        `${NAME}: f gave ${show(result)} for the eigenvalues ${showType(w)}; give a real value for each, by tensor operations`,
      );
    if (result.dtype !== "float64") epsilon = 2 ** -23;
    return [castLike(result, w.type)];
  };
  const staged = stage(NAME, checked, [w.type]);
  const value = outer(mul(v, asRow(callPrimitive.apply([w, ...staged.captured], callOf(staged.program))[0])), v);
  if (!hasLayers() || a.size === 0) return value;

  const { program, captured } = withRulesStaged({ ...staged, program: withoutEffects(staged.program) });
  /** The terms from `order` on. The inputs are the change in the matrix, the eigenvalues and vectors, then what `f` captured. */
  const remainder = (order: number, inputs: readonly Tensor[]): Tensor => {
    const terms: FlatFunction = (all) => {
      const [change, values, vectors, ...others] = all;
      const [spectrum, basis] = [detach(values), detach(vectors)];
      const onSpectra: Elementwise = (x) =>
        new Batcher(x.shape[0]).map(([each]) => replaying(program)([each, ...others]), [x], [true])[0];
      const own = term(onSpectra, order, spectrum, inner(basis, product(change, basis)), epsilon);
      return [add(outer(product(basis, own), basis), remainder(order + 1, all))];
    };
    return vanishing(NAME, order, terms, inputs, [a.type])[0];
  };
  return add(value, remainder(1, [symmetric(sub(a, fixed)), w, v, ...captured]));
}
