/** What holds of a tensor of a program at every input. */

import { fromElements } from "../../core/create.js";
import { decodeElements } from "../../core/half.js";
import { hostElements } from "../../core/storage.js";
import { literalOf, type Tensor } from "../../core/tensor.js";
import type { ValueType } from "../../core/type.js";
import { ARRAYS, DTYPES, type ElementArray } from "../../kernels/dtype.js";
import { memoised } from "../../staging/program.js";
import { sameElements } from "../pattern.js";
import { EMPTY, type IndexSet, type Unions } from "./index-sets.js";

export interface Facts {
  /** Set for a constant, which then has no other facts. */
  readonly value?: Tensor;
  /** 0 for each element that is always zero. */
  readonly nonzero?: Uint8Array;
  /** For each element, those of the input that it may depend on. */
  readonly sources?: readonly IndexSet[];
}

export const UNKNOWN: Facts = {};

export const isInformative = (facts: Facts): boolean => Boolean(facts.sources ?? nonzeroOf(facts));

const storedIn = (value: Tensor): ElementArray => hostElements(value, "a sparsity pattern") as ElementArray;

export const numbersOf = (value: Tensor): ArrayLike<number> => decodeElements(storedIn(value), value.dtype);

/** A mask says nothing unless it has a 0. */
export const factsOf = (nonzero: Uint8Array | undefined, sources?: readonly IndexSet[]): Facts => ({
  nonzero: nonzero?.includes(0) ? nonzero : undefined,
  sources,
});

const nonzerosIn = memoised((value: Tensor): Uint8Array | undefined => {
  const { storage, size, dtype } = value;
  if (typeof storage === "number") return storage === 0 ? new Uint8Array(size) : undefined;
  const [numbers, { planes }, mask] = [numbersOf(value), DTYPES[dtype], new Uint8Array(size)];
  for (let i = 0; i < numbers.length; i++) if (numbers[i] !== 0) mask[planes > 1 ? i >> 1 : i] = 1;
  return factsOf(mask).nonzero;
});

export const nonzeroOf = ({ value, nonzero }: Facts): Uint8Array | undefined => (value ? nonzerosIn(value) : nonzero);

export function eitherOf(a: Uint8Array | undefined, b: Uint8Array | undefined): Uint8Array | undefined {
  return a && b && a.map((flag, i) => flag | b[i]);
}

export function bothOf(a: Uint8Array | undefined, b: Uint8Array | undefined): Uint8Array | undefined {
  return a && b ? a.map((flag, i) => flag & b[i]) : (a ?? b);
}

export function unitedSources(a: Facts["sources"], b: Facts["sources"], unions: Unions): Facts["sources"] {
  return a && b && a !== b ? a.map((set, i) => unions.of(set, b[i])) : (a ?? b);
}

const sameLists = <T>(a: T | undefined, b: T | undefined, same: (a: T, b: T) => boolean): boolean =>
  a === b || (a !== undefined && b !== undefined && same(a, b));

const sameValues = (a: Facts, b: Facts): boolean =>
  sameLists(a.value, b.value, (x, y) => sameElements(storedIn(x), storedIn(y)));

export const sameFacts = (a: Facts, b: Facts): boolean =>
  sameValues(a, b) &&
  sameLists(a.nonzero, b.nonzero, sameElements) &&
  sameLists(a.sources, b.sources, (x, y) => x.every((set, i) => set === y[i] || sameElements(set, y[i])));

/** Of a tensor that may be either. */
export function joined(a: Facts, b: Facts, unions: Unions): Facts {
  if (a.value && sameValues(a, b)) return a;
  return factsOf(eitherOf(nonzeroOf(a), nonzeroOf(b)), unitedSources(a.sources, b.sources, unions));
}

/** Of one slice along the first axis, which has this type. */
export function sliceOf({ value, nonzero, sources }: Facts, index: number, type: ValueType): Facts {
  const [from, to] = [index * type.size, (index + 1) * type.size];
  if (!value) return factsOf(nonzero?.subarray(from, to), sources?.slice(from, to));
  const { planes } = DTYPES[type.dtype];
  if (typeof value.storage === "number") return { value: literalOf(type, value.storage) };
  return { value: fromElements(type, storedIn(value).slice(from * planes, to * planes)) };
}

/** Of slices that are stacked into this type. */
export function stacked(slices: readonly Facts[], type: ValueType): Facts {
  const step = type.size / slices.length;
  if (slices.every(({ value }) => value)) {
    const { element, planes } = DTYPES[type.dtype];
    const array = new ARRAYS[element](type.size * planes);
    for (const [i, { value }] of slices.entries()) array.set(storedIn(value as Tensor), i * step * planes);
    return { value: fromElements(type, array) };
  }
  return slices.some(isInformative)
    ? laidEndToEnd(
        slices,
        slices.map(() => step),
      )
    : UNKNOWN;
}

/** The facts of a tensor whose elements are sums of those of others. */
export class Sums {
  private readonly nonzero: Uint8Array;
  private terms: (IndexSet[] | undefined)[] | undefined;

  constructor(
    size: number,
    private readonly unions: Unions,
  ) {
    this.nonzero = new Uint8Array(size);
  }

  /** Gives a way to add an element of `facts` to one of these. */
  from(facts: Facts): (place: number, element: number) => void {
    const [mask, { sources }] = [nonzeroOf(facts), facts];
    if (sources) this.terms ??= new Array(this.nonzero.length);
    const { nonzero, terms, unions } = this;
    return (place, element) => {
      if (mask?.[element] === 0) return;
      nonzero[place] = 1;
      const set = sources?.[element];
      if (!terms || !set?.length) return;
      const list = terms[place];
      if (list?.[list.length - 1] === set) return;
      unions.spend(1);
      if (list) list.push(set);
      else terms[place] = [set];
    };
  }

  total(): Facts {
    return factsOf(
      this.nonzero,
      this.terms && Array.from(this.terms, (list) => (list ? this.unions.ofAll(list) : EMPTY)),
    );
  }
}

/** Of a tensor whose element i is element `places[i]` of the parts laid end to end, or zero where that is -1. */
export function rearranged(parts: readonly Facts[], sizes: readonly number[], places: Int32Array): Facts {
  const whole = parts.length === 1 ? parts[0] : laidEndToEnd(parts, sizes);
  const [mask, { sources: sets }] = [nonzeroOf(whole), whole];
  const nonzero = new Uint8Array(places.length);
  const sources = sets && new Array<IndexSet>(places.length);
  for (let i = 0; i < places.length; i++) {
    const place = places[i];
    if (place >= 0) nonzero[i] = mask ? mask[place] : 1;
    if (sources) sources[i] = place >= 0 ? sets[place] : EMPTY;
  }
  return factsOf(nonzero, sources);
}

export function laidEndToEnd(parts: readonly Facts[], sizes: readonly number[]): Facts {
  const size = sizes.reduce((a, b) => a + b, 0);
  const nonzero = new Uint8Array(size).fill(1);
  const sources = parts.some((part) => part.sources) ? new Array<IndexSet>(size).fill(EMPTY) : undefined;
  let start = 0;
  for (const [i, part] of parts.entries()) {
    nonzero.set(nonzeroOf(part) ?? [], start);
    if (sources && part.sources) for (let k = 0; k < sizes[i]; k++) sources[start + k] = part.sources[k];
    start += sizes[i];
  }
  return factsOf(nonzero, sources);
}
