/** Finds the first NaN, and the user's line that led to it. */

import { checkFunction, synchronous } from "../core/checks.js";
import { Placeholder } from "../core/placeholder.js";
import type { AnyPrimitive } from "../core/primitive.js";
import { operationName, showType } from "../core/show.js";
import type { CallSite, Inspector, Layer } from "../core/stack.js";
import { apply, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable } from "../core/type.js";
import { detach } from "../primitives/structural.js";

const LOCATION = /((?:[a-z]+:\/\/|\/|[A-Za-z]:\\)[^()]*):\d+:\d+/;

/** The innermost frame outside the library, whose folder is that of the frame that made the trace. */
function callerIn(trace: Error | null): string {
  const frames = (trace?.stack ?? "")
    .split("\n")
    .flatMap((line) => (line.includes("node:") ? [] : (LOCATION.exec(line)?.slice(0, 1) ?? [])));
  if (frames.length === 0) return "before detectAnomalies began";
  const library = /^(.*[/\\](?:src|dist)[/\\])(?:inspect[/\\]anomalies\.ts|[^/\\]*):\d+:\d+$/.exec(frames[0])?.[1];
  const caller = library && frames.find((frame) => !frame.startsWith(library));
  return caller ? `at ${caller}` : "at the stack given as this error's cause";
}

const TRACE_FRAMES = 100;

/** The derivative rule that is running. */
interface Rule {
  readonly site: CallSite;
  readonly pass: "backward" | "forward";
  /** The first operation in it that gave NaN. That is no anomaly yet, since the rule may go on to discard it. */
  suspect?: string;
  hasEnded?: boolean;
}

const described = ({ name, trace }: CallSite): string => `${operationName(name)} (${name}), called ${callerIn(trace)}`;

class Detector implements Layer, Inspector {
  readonly inspector = this;
  private rule: Rule | null = null;

  /** Work done by a rule is blamed on the operation whose rule it is. */
  callSite(name: string): CallSite {
    if (this.rule) return this.rule.site;
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = TRACE_FRAMES;
    const trace = new Error();
    Error.stackTraceLimit = limit;
    return { name, trace };
  }

  blame<T>(site: CallSite, pass: Rule["pass"], run: () => T, resultsOf: (results: T) => Tensor[]): T {
    const [outer, rule]: [Rule | null, Rule] = [this.rule, { site, pass }];
    this.rule = rule;
    try {
      const results = run();
      rule.hasEnded = true;
      // They may be tracers of `vmap`, whose values only the stack can bring down to this layer.
      if (rule.suspect) for (const result of resultsOf(results)) detach(result);
      return results;
    } finally {
      this.rule = outer;
    }
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const outputs = apply(primitive, inputs, params);
    if (!outputs.some(hasNaN)) return outputs;
    const { rule } = this;
    const source = `${primitive.name} of ${inputs.map(showType).join(", ")}`;
    if (rule) rule.suspect ??= source;
    if (rule && !rule.hasEnded) return outputs;
    const site = this.callSite(primitive.name);
    const place = !rule ? "result" : rule.pass === "backward" ? "backward pass" : "forward-mode derivative";
    throw new Error(
      `detectAnomalies: NaN in the ${place} of ${described(site)}, from ${rule?.suspect ?? source}; check that its input stays inside its domain`,
      { cause: site.trace },
    );
  }
}

function hasNaN(x: Tensor): boolean {
  if (!isDifferentiable(x)) return false;
  if (!(x.storage instanceof Placeholder)) return x.data().includes(Number.NaN);
  throw new Error(
    "detectAnomalies: there are no values to check inside jit or vmap; put detectAnomalies around the outermost transform",
  );
}

/**
 * Runs `f`, and throws at the first NaN, forward or backward, naming the forward operation and the line that called
 * it.
 * Put it around the outermost transform. Compiled functions run operation by operation. It reads every result, so it
 * is slow, and for the CPU only.
 * @group Looking inside
 * @example
 * ```ts
 * import { detectAnomalies, log } from "cotangent";
 *
 * try {
 *   detectAnomalies(() => log(-1));
 * } catch (error) {
 *   console.log((error as Error).message.includes("NaN")); // true
 * }
 * ```
 */
export function detectAnomalies<Result>(f: () => Result): Result {
  checkFunction("detectAnomalies", f);
  return synchronous("detectAnomalies", withLayer(new Detector(), f));
}
