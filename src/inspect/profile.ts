import { checkFunction, checkSurplus } from "../core/checks.js";
import { DTYPES } from "../kernels/dtype.js";
import { intercept } from "./intercept.js";

/**
 * What one primitive cost in all.
 * @group Looking inside
 */
export interface ProfileEntry {
  /** Its name in the registry. */
  readonly name: string;
  /** How often it ran. */
  readonly calls: number;
  /** The time that the calls took, compiling included. On a GPU, only the time to enqueue them. */
  readonly milliseconds: number;
  /** The size of its outputs. */
  readonly bytes: number;
}

/**
 * The outcome of {@link profile}.
 * @group Looking inside
 */
export interface Profile<Result> {
  /** What the function returned. */
  readonly result: Result;
  /** The slowest first. */
  readonly primitives: readonly ProfileEntry[];
  /** The entries as a table. */
  toString(): string;
}

/**
 * Runs `f`, and gives the time and bytes of each primitive.
 * @group Looking inside
 * @example
 * ```ts
 * import { linspace, profile } from "cotangent";
 *
 * const x = linspace(0, 1, 1000);
 * const [entry] = profile(() => x.sin().sin()).primitives;
 * console.log(entry.name, entry.calls, entry.bytes); // Sin 2 8000
 * ```
 */
export function profile<Result>(f: () => Result): Profile<Result> {
  checkSurplus("profile", arguments, 1);
  checkFunction("profile", f);
  const totals = new Map<string, ProfileEntry>();
  const result = intercept((call, next) => {
    const start = performance.now();
    const outputs = next(call);
    const elapsed = performance.now() - start;
    const { calls, milliseconds, bytes } = totals.get(call.name) ?? { calls: 0, milliseconds: 0, bytes: 0 };
    const size = outputs.reduce((sum, output) => sum + output.size * DTYPES[output.dtype].bytes, bytes);
    totals.set(call.name, { name: call.name, calls: calls + 1, milliseconds: milliseconds + elapsed, bytes: size });
    return outputs;
  }, f);
  const entries = [...totals.values()].sort((a, b) => b.milliseconds - a.milliseconds);
  const rows = [
    ["primitive", "calls", "ms", "bytes"],
    ...entries.map(({ name, calls, milliseconds, bytes }) => [name, `${calls}`, milliseconds.toFixed(3), `${bytes}`]),
  ];
  return {
    result,
    primitives: entries,
    toString: () =>
      rows.map(([name, ...cells]) => name.padEnd(24) + cells.map((cell) => cell.padStart(12)).join("")).join("\n"),
  };
}
