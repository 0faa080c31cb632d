import fc from "fast-check";
import { test } from "vitest";
import { PROPERTIES } from "./properties.js";

test.each(Object.keys(PROPERTIES))("%s", (name) => {
  fc.assert(PROPERTIES[name], { seed: 1, numRuns: name.includes("finite differences") ? 8 : 30 });
});
