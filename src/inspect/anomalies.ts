/** Finds the first NaN, and the user's line that led to it. */

import { blame, originOf } from "../ad/blame.js";
import { checkFunction, synchronous } from "../core/checks.js";
import { Placeholder } from "../core/placeholder.js";
import { operationName, showType } from "../core/show.js";
import { withLayer } from "../core/stack.js";
import { isDifferentiable } from "../core/type.js";
import { type InterceptHandler, interceptor, type PrimitiveCall } from "./intercept.js";

const LOCATION = /((?:[a-z]+:\/\/|\/|[A-Za-z]:\\)[^()]*):\d+:\d+/;

/** The innermost frame outside the library, whose folder is that of the frame that made the trace. */
function callerIn(trace: Error | null): string {
  const frames = (trace?.stack ?? "")
    .split("\n")
    .flatMap((line) => (line.includes("node:") ? [] : (LOCATION.exec(line)?.slice(0, 1) ?? [])));
  if (frames.length === 0) return "before detectAnomalies began";
  const library = /^(.*[/\\](?:src|dist)[/\\])(?:ad[/\\]blame\.ts|[^/\\]*):\d+:\d+$/.exec(frames[0])?.[1];
  const caller = library && frames.find((frame) => !frame.startsWith(library));
  return caller ? `at ${caller}` : "at the stack given as this error's cause";
}

function anomaly({ name, inputs }: PrimitiveCall): Error {
  const { origin, pass, isMasked } = blame.current ?? { origin: originOf(name), pass: null, isMasked: false };
  const what = `${operationName(origin.name)} (${origin.name}), called ${callerIn(origin.trace)}`;
  const operands = inputs.map(showType).join(", ");
  const hasZero = isMasked && inputs.some((input) => input.data().includes(0));
  const fix = hasZero
    ? `. It is zero times infinity from the untaken branch of a where; mask that branch's input too: where(ok, ${operationName(origin.name)}(where(ok, x, 1)), other)`
    : "; check that its input stays inside its domain";
  const where =
    pass === null
      ? `the result of ${what}`
      : `the ${pass === "backward" ? "backward pass" : "forward-mode derivative"} of ${what}`;
  return new Error(`detectAnomalies: NaN in ${where}, from ${name} of ${operands}${fix}`, { cause: origin.trace });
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
  const check: InterceptHandler = (call, next) => {
    const outputs = next(call);
    for (const output of outputs.filter(isDifferentiable)) {
      if (output.storage instanceof Placeholder)
        throw new Error(
          "detectAnomalies: there are no values to check inside jit or vmap; put detectAnomalies around the outermost transform",
        );
      if (output.data().includes(Number.NaN)) throw anomaly(call);
    }
    return outputs;
  };
  const wasOn = blame.isOn;
  blame.isOn = true;
  try {
    return synchronous("detectAnomalies", withLayer(interceptor(check, "inspects"), f));
  } finally {
    blame.isOn = wasOn;
  }
}
