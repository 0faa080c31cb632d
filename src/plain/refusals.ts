/** What rewritten code cannot do without a tensor's value. */

import { frames } from "../core/frames.js";
import { showType } from "../core/show.js";
import { isReadable, isScalar, isTensor, settled } from "./numbers.js";

/** The file, line and column of a piece of the user's code. */
export type Site = string;

/** The last refusal, and the transform under which it came. A `catch` there must not turn it into a result. */
export const refused: { error: Error | null; under: object | null } = { error: null, under: null };

export function remember(error: Error): Error {
  if (frames.top) Object.assign(refused, { error, under: frames.top });
  return error;
}

export function refuse(site: Site, cause: string, options?: ErrorOptions): never {
  throw remember(new TypeError(`${site}: ${cause}`, options));
}

/** The value of a tensor that stands for a number. Anything else comes back as it is. */
export function read(value: unknown, site: Site, what: string): unknown {
  if (!isTensor(value)) return value;
  if (isReadable(value)) return settled(value);
  return refuse(
    site,
    isScalar(value)
      ? `${what} needs the value of a tensor, which cannot be read under jit or vmap, in a compiled loop or on a GPU; use cond or whileLoop, or list a number argument of jit in staticArgnums`
      : `${what} needs one real value, and got a ${showType(value)} tensor; use where, any or all, or compare with undefined to see if it is given`,
  );
}
