/** Work that no derivative goes through, and functions that are to be called again later, on other tensors. */

import type { FlatFunction } from "../core/primitive.js";
import { apply, hasLayers, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { typesOf, type ValueType } from "../core/type.js";
import { callOf, callPrimitive } from "../jit/call.js";
import { detach, identity } from "../primitives/structural.js";
import { withRulesStaged } from "../staging/closures.js";
import { withoutEffects } from "../staging/effects.js";
import type { ClosedProgram } from "../staging/program.js";
import { replaying } from "../staging/replay.js";
import { stage } from "../staging/stage.js";

/** Null if `f` reads values, or has a fault, which a plain run meets again. */
export function tryStaging(name: string, f: FlatFunction, types: readonly ValueType[]): ClosedProgram | null {
  try {
    return stage(name, f, types);
  } catch {
    return null;
  }
}

const hiding: Layer = {
  process: (primitive, inputs, params) => apply(primitive, inputs.map(detach), params),
};

/** Runs `f` out of sight of every tape, and compiled if that is asked for and `f` allows it. */
export function offTape(
  name: string,
  f: FlatFunction,
  inputs: readonly Tensor[],
  compiles: boolean,
): readonly Tensor[] {
  const staged = compiles ? tryStaging(name, f, typesOf(inputs)) : null;
  if (staged) return callPrimitive.apply([...inputs, ...staged.captured].map(detach), callOf(staged.program));
  return hasLayers() ? withLayer(hiding, () => f(inputs.map(identity))) : f(inputs);
}

/** A function of a vector that takes what it captured as arguments, since a rule may run after those tensors have lapsed. */
export interface Lifted {
  readonly captured: readonly Tensor[];
  readonly call: (x: Tensor, captured: readonly Tensor[]) => Tensor;
}

/** Null if `f` cannot be staged. It then runs only on values, so what it captures does not lapse. */
export function lifted(name: string, f: (x: Tensor) => Tensor, type: ValueType): Lifted | null {
  const staged = tryStaging(name, ([x]) => [f(x)], [type]);
  if (!staged) return null;
  const { program, captured } = withRulesStaged(staged);
  const run = replaying(withoutEffects(program));
  return { captured, call: (x, values) => run([x, ...values])[0] };
}
