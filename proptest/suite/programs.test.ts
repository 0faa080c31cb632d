import fc from "fast-check";
import { test } from "vitest";
import { PROPERTIES } from "./properties.js";

test.each(Object.keys(PROPERTIES))("%s", (name) => {
  fc.assert(PROPERTIES[name], { seed: 1, numRuns: /finite differences|sparse|jet/.test(name) ? 8 : 30 });
});
