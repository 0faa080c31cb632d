/**
 * The transpose of a linear function is its derivative in reverse, which is the same at every point, and is taken at zero.
 * That would tell nothing of a function that is not linear, so the function is checked as it runs.
 */

import {
  type Cotangent,
  type Derivative,
  liveOf,
  Masked,
  type Pullback,
  valuesOf,
  withMask,
} from "../core/derivative.js";
import { pick } from "../core/marks.js";
import { activeLayers, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, type ValueType } from "../core/type.js";
import { abs } from "../primitives/arithmetic.js";
import { unless } from "../primitives/check.js";
import { greater } from "../primitives/logic.js";
import { constantLike, orZeros } from "../primitives/structural.js";
import { dependentOutputs, type Flow } from "../staging/dependence.js";
import { variableFor } from "../staging/program.js";
import { Recording } from "../staging/recording.js";
import { curvedAt, type Dependence, isFault, isOpaque, Linearity, STOPPED } from "./linearity.js";
import { absent, densify, uniformMask } from "./masks.js";
import { TapedFunction } from "./tape.js";

interface Requirements {
  /** Makes the error from a cause, which goes on from "it", and calls the arguments "them". */
  refusal(cause: string): Error;
  /** Whether to refuse every function that is not linear, and not only one whose arguments decide what runs. */
  readonly isStrict: boolean;
  /** Whether to make now the checks that need a backward pass, instead of leaving them to the first. */
  readonly refusesAtOnce?: boolean;
  /** What identifies the custom rule that this is, if it is one. */
  readonly definition?: object;
}

/** Records what runs beneath a transposition, and tells inner ones which rule it is for. */
class Trail extends Recording {
  constructor(readonly definition?: object) {
    super();
  }
}

/** Dependence that is certain: an opaque operation may be given a value that it does not use. */
const CERTAINLY: Flow = {
  name: "certainly",
  passes: (primitive, index, params) =>
    !isOpaque(primitive) &&
    !primitive.isUserDefined &&
    !(primitive.passes && primitive.differentiable === false) &&
    !primitive.ignoresInput?.(index, params),
};

/**
 * Runs `map` at zero, and gives its transpose.
 * @param isLinear Which arguments to transpose for. `map` gets null for the others, which are zero.
 */
export function transposed(
  map: (args: readonly Derivative[]) => readonly Derivative[],
  domain: readonly ValueType[],
  isLinear: readonly boolean[],
  image: () => readonly ValueType[],
  { refusal, isStrict, refusesAtOnce, definition }: Requirements,
): Pullback {
  const forward = new Trail(definition);
  const inProgress = [forward, ...activeLayers()].flatMap((layer) =>
    layer instanceof Trail && layer.definition ? [layer.definition] : [],
  );
  const zeros = domain.map((type) => constantLike(type, 0));
  let [args, states]: [readonly Tensor[], readonly Dependence[]] = [[], []];
  const checked = (handles: readonly Tensor[]): readonly Tensor[] => {
    args = pick(handles, isLinear);
    const run = (): Tensor[] =>
      map(handles.map((x, i) => (isLinear[i] ? x : null))).map((result, i) => orZeros(result, image()[i]));
    const linear = args.map((): Dependence => "linear");
    const [results, found] = new Linearity(refusal, inProgress).run(run, args, linear);
    states = found.map((state, i) => (isDifferentiable(results[i]) || isFault(state) ? state : "zero"));
    return results;
  };
  const taped = withLayer(forward, () => new TapedFunction(checked, zeros, isLinear));
  for (const state of states.map((each) => (each === "detached" ? STOPPED : each)))
    if (isFault(state) && (isStrict || state.isControl)) throw refusal(state.cause);

  /** Whether a slope that an opaque operation gave depends on where it was taken. */
  const readsArguments = (backward: Trail, cotangents: readonly (Cotangent | null)[]): boolean => {
    const { program, captured } = backward.finish(cotangents.flatMap((x) => (x ? [valuesOf(x)] : [])));
    const source = { inputs: args.map(variableFor), equations: forward.equations, outputs: captured.map(variableFor) };
    const marks = args.map(() => true);
    return dependentOutputs(program, dependentOutputs(source, marks, CERTAINLY), CERTAINLY).includes(true);
  };

  const pullback: Pullback = (seeds, demand) => {
    const backward = new Trail(definition);
    let cotangents = withLayer(backward, () => taped.pullPartial(seeds, demand));
    if (!isStrict) return cotangents;
    if (states.includes("affine") && readsArguments(backward, cotangents))
      throw refusal(curvedAt("a custom rule or a primitive of yours").cause);
    // A constant term is harmless if it is zero, which only its values can tell.
    for (const [i, state] of states.entries()) {
      if (state !== "constant" && state !== "affine") continue;
      const { message } = refusal(state === "constant" ? "ignores them" : "adds a term that does not depend on them");
      const isNotZero = greater(abs(taped.outputs[i]), 0);
      cotangents = cotangents.map((cotangent, j) => {
        if (!isLinear[j] || !demand.wanted[j]) return null;
        const dense = densify(
          cotangent ?? new Masked(absent(domain[j]), uniformMask(domain[j], false)),
          demand.masks[j],
        );
        return withMask(unless(isNotZero, valuesOf(dense), message), liveOf(dense));
      });
    }
    return cotangents;
  };
  if (refusesAtOnce && states.some((state) => state === "affine" || state === "constant")) {
    const ones = taped.outputs.map((output) => (isDifferentiable(output) ? constantLike(output.type, 1) : null));
    pullback(ones, { wanted: isLinear, masks: isLinear });
  }
  return pullback;
}
