/**
 * Follows a function that must be linear, and judges each operation by the linearity that its primitive declares, inside
 * calls, branches and loops too.
 */

import { identityKey } from "../core/key.js";
import { type AnyPrimitive, type FlatFunction, linearGroup } from "../core/primitive.js";
import { operationName } from "../core/show.js";
import { apply, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, typesOf } from "../core/type.js";
import { identity } from "../primitives/structural.js";
import { anywhereIn, hasPredicate, type Nested } from "../staging/program.js";
import { stage } from "../staging/stage.js";
import { type ForwardPass, pushThrough } from "./push-through.js";

/** Why a value is not linear. `cause` goes on from "it". */
export interface Fault {
  readonly cause: string;
  /** Whether the arguments decide what runs. Then not even the slope at zero means anything. */
  readonly isControl?: boolean;
}

/**
 * How a value depends on the arguments.
 * - "affine": linear, if it is zero at zero and the operations that were taken on trust are linear.
 * - "detached": through `stopGradient`, with which a rule may guard its zeros or choose a scale.
 */
export type Dependence = "zero" | "constant" | "detached" | "linear" | "affine" | Fault;

export const isFault = (state: Dependence): state is Fault => typeof state !== "string";
const moves = (state: Dependence): boolean => state === "linear" || state === "affine" || isFault(state);

export const STOPPED: Fault = { cause: "stops their gradient" };
export const curvedAt = (operation: string): Fault => ({
  cause: `has a jump or a slope that depends on them, at ${operation}`,
});

/** The dependence of a sum, or of a value that may be either. */
function join(a: Dependence, b: Dependence): Dependence {
  if (isFault(a)) return isFault(b) && b.isControl && !a.isControl ? b : a;
  if (isFault(b) || a === "zero" || a === b) return b;
  if (b === "zero") return a;
  const isDetached = a === "detached" || b === "detached";
  return moves(a) || moves(b) ? (isDetached ? STOPPED : "affine") : "detached";
}

/** Whether it has rules of its own, which say nothing of linearity. */
export const isOpaque = (primitive: AnyPrimitive): boolean =>
  primitive.stageRules !== undefined || (primitive.isUserDefined === true && !primitive.linear);

const callsCustomRule = anywhereIn(({ primitive }) => primitive.stageRules !== undefined);

export class Linearity implements Layer {
  private readonly states = new WeakMap<Tensor, Dependence>();

  /** @param inProgress The custom rules that are being transposed. */
  constructor(
    private readonly refusal: (cause: string) => Error,
    private readonly inProgress: readonly object[],
  ) {}

  dependenceOf(x: Tensor): Dependence {
    return this.states.get(x) ?? (x.storage === 0 ? "zero" : "constant");
  }

  run(f: FlatFunction, inputs: readonly Tensor[], states: readonly Dependence[]): [readonly Tensor[], Dependence[]] {
    for (const [i, x] of inputs.entries()) this.states.set(x, states[i]);
    const outputs = withLayer(this, () => f(inputs));
    return [outputs, outputs.map((x) => this.dependenceOf(x))];
  }

  checkRead(x: Tensor): void {
    if (moves(this.dependenceOf(x))) throw this.refusal("reads a value that comes from them");
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const all = inputs.map((x) => this.dependenceOf(x));
    const states = all.map((state, i) => (primitive.ignoresInput?.(i, params) ? "constant" : state));
    const [outputs, results] =
      primitive.nests && states.some((state) => moves(state) || state === "detached")
        ? this.throughPrograms(primitive, inputs, params as Nested, states)
        : primitive.stageRules && states.some(moves)
          ? this.throughCustomRule(primitive, inputs, params, states, all)
          : [apply(primitive, inputs, params), this.judge(primitive, inputs, params, states)];
    for (const [i, output] of outputs.entries()) {
      const state = results[i] ?? results[0];
      if (isDifferentiable(output) || isFault(state)) this.states.set(output, state);
      else this.states.set(output, moves(state) ? curvedAt(operationName(primitive.name)) : "constant");
    }
    return outputs;
  }

  /** The dependence of each output, or of all. */
  private judge(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    params: unknown,
    states: Dependence[],
  ): Dependence[] {
    const marks = states.map(moves);
    if (!marks.includes(true)) {
      if (states.includes("detached")) return ["detached"];
      const zeros = states.map((state) => state === "zero");
      return [zeros.includes(true) && linearGroup(primitive, zeros)?.every((i) => zeros[i]) ? "zero" : "constant"];
    }
    if (primitive.passes && primitive.differentiable === false) return [params === "standIn" ? "zero" : "detached"];
    if (states.some(isFault)) return [states.reduce(join)];
    if (isOpaque(primitive)) return ["affine"];
    const group = linearGroup(primitive, marks);
    if (group) return [group.map((i) => states[i]).reduce(join)];
    const { expand } = primitive;
    let results: Dependence[] = [curvedAt(operationName(primitive.name))];
    const judgeExpansion: FlatFunction = (tracers) => {
      if (expand) [, results] = this.run((xs) => expand(xs, params), tracers, states);
      return [];
    };
    stage(primitive.name, judgeExpansion, typesOf(inputs));
    return results;
  }

  private throughPrograms(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    params: Nested,
    states: readonly Dependence[],
  ): [Tensor[], Dependence[]] {
    const pass: ForwardPass<Dependence, Dependence> = {
      key: `linearity ${callsCustomRule({ primitive, params }) ? this.inProgress.map(identityKey) : ""}`,
      none: "constant",
      run: (f, tracers, given) => this.run(f, tracers, given),
      formOf: (state) => state,
      join,
      typesOf: () => [],
      flatten: () => [],
      unflatten: (_, state) => state,
    };
    const [outputs, results] = pushThrough(pass, primitive, inputs, params, states);
    const isLoop = primitive.nests === "while";
    if (!hasPredicate({ primitive, params }) || !moves(isLoop ? results[0] : states[0])) return [outputs, results];
    return [outputs, [{ cause: isLoop ? "loops on a test of them" : "branches on them", isControl: true }]];
  }

  /** @param all The dependence of every input, the results of the body first. */
  private throughCustomRule(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    params: unknown,
    states: readonly Dependence[],
    all: readonly Dependence[],
  ): [Tensor[], Dependence[]] {
    const { results, definition } = params as { readonly results: number; readonly definition: object };
    const ofBody = all.slice(0, results);
    if (states.some(isFault) || !this.inProgress.includes(definition)) {
      const fault = states.reduce(join);
      return [
        apply(primitive, inputs, params),
        ofBody.map((state) => (states.some(isFault) ? fault : state === "linear" ? state : "affine")),
      ];
    }
    // A rule that calls its own function on tangents would be transposed without end. The body is linear in those, and serves instead.
    if (ofBody.some(isFault) || !ofBody.some(moves))
      throw this.refusal("calls its own function on them, which reads a value, stops their gradient or is not linear");
    return [inputs.slice(0, results).map(identity), ofBody];
  }
}
