/** Numbers as keys. What a cache gives back has the derivative of the call that filled it, or none, so such a look-up is refused. */

import { state } from "./effects.js";
import { hasDerivative, isReadable } from "./numbers.js";
import { refuse, type Site } from "./refusals.js";

const NUMBERS = /(?<![\w.])-?\d+(\.\d+)?(e[+-]\d+)?(?!\w)/g;

/** Whether it is a number with a derivative, or text that was made of one. */
export const isVaryingKey = (key: unknown): boolean =>
  typeof key === "string"
    ? state.texts !== null && (key.match(NUMBERS) ?? []).some((number) => state.texts?.has(number))
    : isReadable(key) && hasDerivative(key);

export const refuseKey = (site: Site): never =>
  refuse(
    site,
    "this key is made of a number that is being differentiated, and what is cached under it would not have its derivative; turn the cache off, or for a fixed table take Math.round or stopGradient of the key",
  );
