import { boundAxes } from "../core/axes.js";
import { apply, type Layer, withLayer } from "../core/stack.js";
import { anywhereIn } from "../staging/program.js";

const communicates = anywhereIn(({ primitive }) => primitive.sameAlong !== undefined);

/** `f`, for a solver that takes each row's steps, norms and Jacobian from that row alone, and would be wrong if `f` joined the rows. */
export function rowByRow<F extends (...args: never) => unknown>(name: string, f: F): F {
  if (boundAxes.length === 0 || typeof f !== "function") return f;
  const refusing: Layer = {
    process(primitive, inputs, params) {
      if (!communicates({ primitive, params })) return apply(primitive, inputs, params);
      throw new TypeError(
        `${name}: its function calls a collective, but each row of a named axis is solved on its own; call that outside, or write the iteration with whileLoop and psum`,
      );
    },
  };
  return ((...args: unknown[]) => withLayer(refusing, () => Reflect.apply(f, undefined, args))) as unknown as F;
}
