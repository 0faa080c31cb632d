/**
 * Gets one mode of differentiation from a user's rule for the other. The transpose of a linear map is its derivative at
 * zero, in reverse. Zero tells nothing of a map that is not linear, such as an iteration that stops at once, so the
 * values that come from the seeds are followed, and what is seen not to be linear in them is refused.
 */

import type { AnyPrimitive, Derivative } from "../core/primitive.js";
import { activeLayers, apply, type Layer, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable, type ValueType } from "../core/type.js";
import { abs } from "../primitives/arithmetic.js";
import { unless } from "../primitives/check.js";
import { greater } from "../primitives/logic.js";
import { constantLike, identity, orZeros } from "../primitives/structural.js";
import { withReadCheck } from "./boundary.js";
import { pullBack } from "./tape.js";

type LinearMap = (seeds: readonly Tensor[]) => readonly Derivative[];

export class Transposition implements Layer {
  readonly role = "other";
  /** Followed through everything but `stopGradient`, with which a rule guards its zeros. */
  private readonly mayDepend = new WeakSet<Tensor>();
  /** Followed through kernels alone. Compiled calls, loops and other rules save inputs that they may not use. */
  private readonly depends = new WeakSet<Tensor>();
  private isInBody = false;
  private isPulling = false;

  /** @param rule What identifies the user's rule. */
  constructor(
    private readonly name: string,
    private readonly rule: unknown,
  ) {}

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const outputs = apply(primitive, inputs, params);
    if (!inputs.some((input) => this.mayDepend.has(input))) return outputs;
    const { kernel, passesFrom, rescope, differentiable } = primitive;
    const stops = passesFrom && differentiable === false;
    if (this.isInBody && (stops || rescope)) throw this.refusal("calls its own function on them");
    if (stops) return outputs;
    const isSure = (kernel || (passesFrom && !rescope)) && inputs.some((input) => this.depends.has(input));
    for (const output of outputs) {
      this.mayDepend.add(output);
      if (isSure) this.depends.add(output);
    }
    return outputs;
  }

  checkBranch(predicate: Tensor): void {
    if (this.depends.has(predicate)) throw this.refusal("branches on them");
  }

  refusal(cause: string): Error {
    return new TypeError(
      `${this.name}: the other mode needs the transpose of this rule, which must be linear in the derivatives that it is given, but it ${cause}; ` +
        "scale them by what depends on the primals alone, and solve for them with linalg.solve or fixedPoint",
    );
  }

  /** @param isStrict Whether to refuse every map that is seen not to be linear, and not only one that decides by its input. */
  run(
    map: LinearMap,
    domain: readonly ValueType[],
    image: readonly ValueType[],
    seeds: readonly Derivative[],
    isStrict: boolean,
  ): Derivative[] {
    const zeros = domain.map((type) => identity(constantLike(type, 0)));
    for (const zero of zeros.filter(isDifferentiable)) for (const set of [this.mayDepend, this.depends]) set.add(zero);
    const check = (tensor: Tensor): void => {
      if (this.mayDepend.has(tensor)) throw this.refusal("reads a value that comes from them");
    };
    let results: readonly Derivative[] = [];
    const flat = (inputs: readonly Tensor[]): Tensor[] => {
      results = withReadCheck(check, () => map(inputs));
      this.isPulling = true;
      return results.map((result, i) => orZeros(result, image[i]));
    };
    let cotangents = withLayer(this, () => pullBack(flat, zeros, domain.map(isDifferentiable), seeds));
    if (!isStrict) return cotangents;
    if (cotangents.some((x) => x && this.depends.has(x))) throw this.refusal("has a slope that depends on them");
    for (const result of results) {
      if (!result || this.mayDepend.has(result)) continue;
      const [isNotZero, { message }] = [greater(abs(result), 0), this.refusal("ignores them")];
      cotangents = cotangents.map((x, i) => unless(isNotZero, orZeros(x, domain[i]), message));
    }
    return cotangents;
  }

  /**
   * A rule that calls its own function on tangents would be transposed without end. The function is linear in those, so
   * its `body` serves instead, if nothing in that hides a derivative. Null for any other call.
   */
  static throughBody<T>(rule: unknown, args: readonly Tensor[], body: () => T): T | null {
    const active = activeLayers().filter((layer) => layer instanceof Transposition);
    const [innermost] = active;
    if (!active.some((layer) => layer.rule === rule) || !args.some((arg) => innermost.mayDepend.has(arg))) return null;
    const { isInBody } = innermost;
    innermost.isInBody = true;
    try {
      return body();
    } finally {
      innermost.isInBody = isInBody;
    }
  }

  /** The transposition whose backward sweep is running, if one is. */
  static pulling(): Transposition | null {
    const innermost = activeLayers().find((layer) => layer instanceof Transposition);
    return innermost?.isPulling ? innermost : null;
  }
}
