import { primitives } from "cotangent/registry";

/** Test files share one registry, and some add wrong primitives to it on purpose. Only `definePrimitive` takes a `compute`. */
export const builtIn = primitives().filter((primitive) => !("compute" in primitive));
