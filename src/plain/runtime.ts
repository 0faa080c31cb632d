/** All that rewritten code calls. */

import { frames } from "../core/frames.js";
import { trace } from "./branches.js";
import { call, construct } from "./calls.js";
import { born, changing, state } from "./effects.js";
import { get, into, iterated, key, missing, stored } from "./elements.js";
import { isScalar, isTensor } from "./numbers.js";
import { BINARY, decide, not, numeric, orZero, stepped, text, truth, typeOf, UNARY } from "./operators.js";
import { read, type Site } from "./refusals.js";
import { unchosen } from "./select.js";
import { assigning, live } from "./variables.js";

/**
 * For the output of `cotangent/plugin`, and not for direct use. Rewritten packages are published, so a member keeps its meaning.
 * @hidden
 */
export const rewritten: unknown = {
  ...BINARY,
  ...UNARY,
  ...{ decide, not, numeric, orZero, stepped, text, truth, typeOf },
  ...{ get, into, iterated, key, missing, stored, assigning, live, born, changing, call, construct, trace, isTensor },
  // Every call of a rewritten function looks at these, to see whether it is to run its tracing form.
  ...{ frames, state },
  switched: (value: unknown, site: Site): unknown =>
    isScalar(value) ? read(value, site, "this switch") : unchosen(value, "a switch"),
};
