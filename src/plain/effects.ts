/**
 * A test that cannot be read has both its branches run. So nothing in them may change an object that was there before them.
 * Time is counted in branches begun.
 */

import { frames } from "../core/frames.js";
import type { Tensor } from "../core/tensor.js";
import { refuse, type Site } from "./refusals.js";

/** A moment, and the transform under which it came. */
export interface Moment {
  readonly since: number;
  readonly under: object | null;
}

/** A stretch of code that runs whether or not the program would have come there. */
export interface Speculation extends Moment {
  /** That of the test. */
  readonly site: Site;
  /** Whether the program would have come here. */
  isReached(): Tensor;
}

export const state = {
  speculation: null as Speculation | null,
  now: 0,
  /** How many rewritten functions are tracing, and how many have begun to. */
  depth: 0,
  entries: 0,
  /** Objects that a select has merged, and its copies of them. A change to one would not show in the others. */
  merged: null as WeakMap<object, Site> | null,
  /** The text that has been made of numbers with derivatives. */
  texts: null as Set<string> | null,
  /** The JSON that has been made of tensors, and the ways back to them. */
  json: null as Map<unknown, { readonly tensors: readonly Tensor[]; revive(): unknown } | null> | null,
};

const births = new WeakMap<object, number>();

/** Begins a stretch that the program would run where `test` is `wanted`, within `around`. */
export function speculate(site: Site, test: Tensor, wanted: boolean, around: Speculation | null): Speculation {
  const isReached = (): Tensor => test.equal(+wanted).logicalAnd(around?.isReached() ?? true);
  state.speculation = { since: ++state.now, under: frames.top, site, isReached };
  return state.speculation;
}

export function born<T>(value: T): T {
  if (state.speculation && Object(value) === value) births.set(value as object, state.now);
  return value;
}

export const isNewSince = (since: number, value: unknown): boolean => (births.get(value as object) ?? 0) >= since;

export function refuseEffect(site: Site, effect: string, test: Site, options?: ErrorOptions): never {
  return refuse(
    site,
    `${effect}, which depends on the test at ${test}. Under jit or vmap that cannot be read, so both its branches run, and they may only assign local variables or return; use cond or whileLoop, or list a number argument of jit in staticArgnums`,
    options,
  );
}

/** Gives an object that is about to change. */
export function changing<T>(target: T, site: Site): T {
  const { speculation, merged } = state;
  const test = speculation && !isNewSince(speculation.since, target) ? speculation.site : merged?.get(target as object);
  return test ? refuseEffect(site, "this changes an object", test) : target;
}
