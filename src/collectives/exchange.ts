/** What a collective does with the rows of an axis, and what it asks of processes. */

import type { ElementArray } from "../kernels/dtype.js";

export type Pairs = readonly (readonly [source: number, destination: number])[];

/** A sum of bools is their "or". A row that is no destination gets zeros. */
export type Exchange = { readonly kind: "sum" | "gather" } | { readonly kind: "permute"; readonly pairs: Pairs };

export interface Transport {
  /** How many collectives have run. It is the same in every process. */
  readonly calls: number;
  /**
   * Throws in every process unless all give the same `description`.
   * @param arrays None is empty, and none is changed or given back.
   */
  run(exchange: Exchange, description: string, arrays: readonly ElementArray[]): ElementArray[];
}

/** One process, with no need of MPI. */
export class Alone implements Transport {
  /** With no other process to differ from, calls need no numbers. */
  readonly calls = 0;

  run(exchange: Exchange, _: string, arrays: readonly ElementArray[]): ElementArray[] {
    const receives = exchange.kind !== "permute" || exchange.pairs.length > 0;
    return arrays.map((array) => (receives ? array.slice() : array.slice().fill(0)));
  }
}
