/** A function that was not rewritten cannot guard its effects. So while both ways of a test run, its operands are compared before and after. */

import type { Call } from "./builtins.js";
import { isNewSince, refuseEffect, state } from "./effects.js";
import { isTensor } from "./numbers.js";

/** The values that are looked at, nearest first. */
const MOST_WATCHED = 2000;

/** No getter runs. */
function contentsOf(object: object): unknown[] {
  if (object instanceof Map || object instanceof Set) return [object.size, ...object.values()];
  if (Array.isArray(object) || ArrayBuffer.isView(object))
    return [(object as unknown[]).length, ...Array.prototype.slice.call(object, 0, MOST_WATCHED)];
  return Object.getOwnPropertyNames(object).map((name) => Object.getOwnPropertyDescriptor(object, name)?.value);
}

const isRewritten = (f: unknown): boolean =>
  /\.frames\.top ?!==? ?null|\.trace\(/.test(Function.prototype.toString.call(f));

export function watching({ f, receiver, args, site }: Call, run: () => unknown): unknown {
  const { speculation } = state;
  if (!speculation || receiver === Math || isRewritten(f)) return run();
  const [reached, before] = [new Set([receiver, ...args]), new Map<object, unknown[]>()];
  let count = 0;
  for (const value of reached) {
    if (typeof value !== "object" || value === null || isTensor(value)) continue;
    const contents = contentsOf(value);
    if (!isNewSince(speculation.since, value)) before.set(value, contents);
    count += contents.length;
    if (count < MOST_WATCHED) for (const each of contents) reached.add(each);
  }
  const result = run();
  for (const [object, contents] of before) {
    const now = contentsOf(object);
    if (now.length !== contents.length || now.some((value, i) => !Object.is(value, contents[i])))
      refuseEffect(site, `this call of ${f.name || "a function"} changes an object`, speculation.site);
  }
  return result;
}
