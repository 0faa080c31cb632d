/** Assignments in a branch are logged, so that they can be undone for the other branch, and merged after both. */

import type { Tensor } from "../core/tensor.js";
import { type Moment, refuseEffect, type Speculation, state } from "./effects.js";
import { remember, type Site } from "./refusals.js";
import { type Copies, select, Unmergeable } from "./select.js";

export interface Write {
  /** The call that declared the variable. */
  readonly owner: Moment;
  /** Whether another function refers to it, so that it may outlive a `return`. */
  readonly isShared: boolean;
  readonly before: unknown;
  get(): unknown;
  set(value: unknown): void;
}

/** Oldest first. A variable may be in it many times. */
export const writes: Write[] = [];

/** Comes before an assignment. A variable that no tracing function declared has only its site. */
export function assigning(site: Site, owner?: Moment, isShared = true, get?: Write["get"], set?: Write["set"]): void {
  const { speculation } = state;
  if (!speculation || (owner && owner.since >= speculation.since)) return;
  if (!owner || !get || !set || owner.under !== speculation.under)
    refuseEffect(site, "this assigns an outer variable", speculation.site);
  writes.push({ owner, isShared, before: get(), get, set });
}

/** The value of a variable that may have been merged. Only reading one that could not be is an error. */
export function live(value: unknown): unknown {
  if (value instanceof Unmergeable) throw remember(value.error());
  return value;
}

export const valuesOf = (log: readonly Write[]): unknown[] => log.map(({ get }) => get());

export function undo(log: readonly Write[]): void {
  for (const { set, before } of log.toReversed()) set(before);
}

/** Gives each variable one of its two values, by `test`. Variables that held one object still do. */
export function merge(log: readonly Write[], test: Tensor, a: unknown[], b: unknown[], origin: Speculation): void {
  const known = new Map<unknown, Map<unknown, unknown>>();
  const copies: Copies = new Map();
  // A Map takes -0 for 0.
  const keyOf = (value: unknown): unknown => (Object.is(value, -0) ? known : value);
  for (const [i, { set }] of log.entries()) {
    const [first, second] = [keyOf(a[i]), keyOf(b[i])];
    const row = known.get(first) ?? new Map();
    if (!row.has(second)) known.set(first, row.set(second, select(test, a[i], b[i], origin, copies)));
    set(row.get(second));
  }
}

/** Drops the writes from `start` on that the current branch need not undo. */
export function prune(start: number): void {
  const since = state.speculation?.since ?? 0;
  for (const write of writes.splice(start)) if (write.owner.since < since) writes.push(write);
}
