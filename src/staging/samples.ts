import type { FlatFunction, Sample } from "../core/primitive.js";
import { ValueType } from "../core/type.js";
import type { Nested } from "./program.js";
import { stage } from "./stage.js";

/** A sample of a primitive that runs programs. They are staged on demand, not on import. */
export function stagedSample<Params extends Nested>(
  inputs: Sample<Params>["inputs"],
  functions: readonly FlatFunction[],
  settings: Omit<Params, "programs">,
): Sample<Params> {
  const { carries, slices } = settings;
  return {
    inputs,
    get params(): Params {
      const types = inputs.map(
        ({ shape, dtype = "float64" }, i) =>
          new ValueType(shape.slice(i >= carries && i < carries + slices ? 1 : 0), dtype),
      );
      return { ...settings, programs: functions.map((f) => stage("jit", f, types).program) } as unknown as Params;
    },
  };
}
