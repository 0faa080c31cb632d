// jax-js assumes two things that Node 20 lacks. Neither is on the path of a compiled call.

if (!globalThis.Iterator) await import("core-js/stable/iterator/index.js");

// No workload is float16: the name only has to exist for `instanceof`.
globalThis.Float16Array ??= class {};
