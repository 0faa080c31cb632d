/** Wrong copies of a primitive's rules, and an oracle, apart from the checker, for whether a copy changes any derivative. */

import { jvp, type Tensor, vjp } from "cotangent";
import { type Derivative, SparseCotangent } from "../../src/core/derivative.js";
import { evaluate } from "../../src/core/evaluate.js";
import type { AnyPrimitive, RuleContext } from "../../src/core/primitive.js";
import { apply } from "../../src/core/stack.js";
import { isDifferentiable } from "../../src/core/type.js";
import { constantLike, detach } from "../../src/primitives/structural.js";
import { drawInput, seededRandom } from "../samples.js";

type Results = readonly (Derivative | SparseCotangent)[];

interface Corruption {
  seed?(seed: Tensor): Tensor;
  saved?(value: Tensor): Tensor;
  result?(derivative: Tensor): Tensor;
}

const CORRUPTIONS: Record<string, Corruption> = {
  sign: { result: (derivative) => derivative.neg() },
  "scale by 1.001": { result: (derivative) => derivative.mul(1.001) },
  "ignored seed": { seed: (seed) => constantLike(seed.type, 1) },
  // First derivatives stay right; only second ones can show it.
  "constant saved values": { saved: detach },
};

interface Mutant {
  readonly label: string;
  readonly mode: "forward" | "reverse";
  readonly primitive: AnyPrimitive;
}

export function mutantsOf(primitive: AnyPrimitive): Mutant[] {
  const { backward, forward } = primitive;
  if (!backward || !forward) return [];
  // Plans are cached by primitive. The copies differ only in their rules, so they run the original's.
  // They lack the traits that would make a transform go round `backward` and `forward`.
  const { passes, nests, jvp: _, vjp: __, ...plain } = primitive;
  const copy: AnyPrimitive = { ...plain, shortcut: (inputs, params) => evaluate(primitive, inputs, params) };
  return Object.entries(CORRUPTIONS).flatMap(([label, { seed, saved, result }]): Mutant[] => {
    const each = <T extends Results>(list: T, change?: (tensor: Tensor) => Tensor): T =>
      (change ? list.map((x) => x && change(x instanceof SparseCotangent ? x.toDense() : x)) : list) as T;
    const context = (call: RuleContext<unknown>) => ({
      ...call,
      inputs: each(call.inputs, saved),
      outputs: each(call.outputs, saved),
    });
    const rules: Pick<AnyPrimitive, "backward" | "forward"> = {
      backward: (call) => {
        const rule = backward(context(call));
        return (cotangents, wanted) => each(rule(each(cotangents, seed), wanted), result);
      },
      forward: (tangents, call) => each(forward(each(tangents, seed), context(call)), result),
    };
    return [
      { label: `backward: ${label}`, mode: "reverse", primitive: { ...copy, backward: rules.backward } },
      { label: `forward: ${label}`, mode: "forward", primitive: { ...copy, forward: rules.forward } },
    ];
  });
}

/** First and second derivatives in one mode at fixed points, with no finite differences. */
export function* fingerprint(primitive: AnyPrimitive, mode: Mutant["mode"]): Generator<number> {
  const random = seededRandom(99);
  const like = (x: Tensor): Tensor => drawInput(x.type, random);
  type Flat = (...inputs: Tensor[]) => Tensor[];
  const derived =
    (f: Flat): Flat =>
    (...inputs) => {
      if (mode === "forward") return jvp(f, inputs, inputs.map(like))[1];
      const [outputs, pull] = vjp(f, inputs);
      return pull(outputs.map(like));
    };
  for (const { inputs, params, complete = (drawn: readonly Tensor[]) => drawn } of primitive.samples) {
    const drawn = inputs.map((input) => drawInput(input, random));
    const f: Flat = (...moving) => {
      const all = drawn.map((x) => (isDifferentiable(x) ? (moving.shift() as Tensor) : x));
      return apply(primitive, complete(all), params).filter(isDifferentiable);
    };
    for (const g of [derived(f), derived(derived(f))])
      for (const result of g(...drawn.filter(isDifferentiable))) yield* result.data();
  }
}

/** Stops at the first number that differs. */
export function changesDerivative({ primitive, mode }: Mutant, right: readonly number[]): boolean {
  let next = 0;
  for (const value of fingerprint(primitive, mode))
    if (!(Math.abs(value - right[next++]) <= 1e-9 * (1 + Math.abs(value)))) return true;
  return false;
}
