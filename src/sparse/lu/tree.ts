/** The assembly tree, made ready for factoring. */

import type { Supernode } from "./ordering.js";

/** The variables of one front. In a list of them, those of its children are the last that are still open before it. */
export interface FrontPlan {
  readonly pivots: readonly number[];
  readonly children: number;
  /** The entries that it adds to the factors, if no pivot is delayed. */
  readonly fill: number;
}

/** A front costs about this many entries' work for its bookkeeping. */
const OVERHEAD = 24;

/** Joins each supernode to its parent where the zeros that this stores cost less than passing its remainder up. */
export function frontsOf(supernodes: readonly Supernode[]): FrontPlan[] {
  const pivots = supernodes.map((node) => node.pivots.slice());
  const children = supernodes.map((): number[] => []);
  for (const [node, { boundary, parent }] of supernodes.entries()) {
    if (parent < 0) continue;
    const zeros = pivots[node].length * (pivots[parent].length + supernodes[parent].boundary - boundary);
    // The root is dense, and would grow with every small part of the matrix that stands alone.
    if (supernodes[parent].parent >= 0 && zeros <= OVERHEAD + boundary) {
      for (const i of pivots[node]) pivots[parent].push(i);
      for (const child of children[node]) children[parent].push(child);
    } else children[parent].push(node);
  }
  const fronts: FrontPlan[] = [];
  for (const open = [supernodes.length - 1]; open.length > 0; ) {
    const node = open.pop() as number;
    const { length } = pivots[node];
    fronts.push({
      pivots: pivots[node],
      children: children[node].length,
      fill: length * (length + 2 * supernodes[node].boundary),
    });
    for (const child of children[node]) open.push(child);
  }
  return fronts.reverse();
}
