/**
 * An order of elimination with little fill: Amestoy, Davis and Duff's approximate minimum degree. A pivot becomes an element, which
 * stands for the clique of its neighbours, so the graph never grows. Variables with equal neighbours go on as one.
 */

import { range } from "../../kernels/layout.js";
import type { Pattern } from "../pattern.js";

/** Variables that are eliminated together. */
export interface Supernode {
  readonly pivots: readonly number[];
  /** How many later variables they touch, not counting the dense ones. */
  readonly boundary: number;
  /** The later one that takes what is left of its front. The last has none. */
  parent: number;
}

const NONE: number[] = [];

/** Lists of variables by degree. */
class Degrees {
  readonly of: Int32Array;
  private readonly heads: Int32Array;
  private readonly next: Int32Array;
  private readonly previous: Int32Array;
  private least = 0;

  constructor(n: number) {
    [this.of, this.heads, this.next, this.previous] = range(4).map(() => new Int32Array(n + 1).fill(-1));
  }

  insert(i: number, degree: number): void {
    const head = this.heads[degree];
    if (head >= 0) this.previous[head] = i;
    this.next[i] = head;
    this.previous[i] = -1;
    this.heads[degree] = i;
    this.of[i] = degree;
    this.least = Math.min(this.least, degree);
  }

  remove(i: number): void {
    const { next, previous } = this;
    if (next[i] >= 0) previous[next[i]] = previous[i];
    if (previous[i] >= 0) next[previous[i]] = next[i];
    else this.heads[this.of[i]] = next[i];
  }

  takeLeast(): number {
    while (this.heads[this.least] < 0) this.least++;
    const i = this.heads[this.least];
    this.remove(i);
    return i;
  }
}

/** A list for each variable. Neither of its two ever outgrows its first neighbours, so each has that much room. */
class Lists {
  readonly items: Int32Array;
  readonly ends: Int32Array;

  constructor(readonly starts: Int32Array) {
    this.items = new Int32Array(starts[starts.length - 1]);
    this.ends = starts.slice();
  }

  push(i: number, item: number): void {
    this.items[this.ends[i]++] = item;
  }

  areEqual(i: number, j: number): boolean {
    const { items, starts, ends } = this;
    if (ends[i] - starts[i] !== ends[j] - starts[j]) return false;
    for (let k = starts[i], l = starts[j]; k < ends[i]; k++, l++) if (items[k] !== items[l]) return false;
    return true;
  }
}

class QuotientGraph {
  readonly supernodes: Supernode[] = [];
  /** The variables that are still to go. */
  remaining = 0;
  /** How many variables each stands for: 0 once it is merged or eliminated. */
  private readonly weight: Int32Array;
  /** The variables that one stands for are a ring. */
  private readonly nextMerged: Int32Array;
  /** Both are in rising order. */
  private readonly neighbours: Lists;
  private readonly elements: Lists;
  /** The variables of each element, by the number of its supernode. */
  private readonly members: number[][] = [];
  /** For each element, the weight of its variables that are outside the newest, if `seenAt` says that it is known. */
  private readonly outside: Int32Array;
  private readonly seenAt: Int32Array;
  /** The newest element that each variable is in. */
  private readonly inElement: Int32Array;
  /** Chains of the variables whose lists have one hash. A chain counts only for the element that it was made for. */
  private readonly firstAlike: Int32Array;
  private readonly nextAlike: Int32Array;
  private readonly hashedAt: Int32Array;
  private readonly degrees: Degrees;

  constructor({ height: n, starts, columns }: Pattern, isDense: (i: number) => boolean) {
    [this.weight, this.outside, this.seenAt, this.inElement, this.firstAlike, this.nextAlike, this.hashedAt] = range(
      7,
    ).map(() => new Int32Array(n).fill(-1));
    this.nextMerged = new Int32Array(n);
    [this.neighbours, this.elements, this.degrees] = [new Lists(starts), new Lists(starts), new Degrees(n)];
    for (let i = 0; i < n; i++) {
      this.nextMerged[i] = i;
      this.weight[i] = isDense(i) ? 0 : 1;
      if (isDense(i)) continue;
      for (let k = starts[i]; k < starts[i + 1]; k++)
        if (columns[k] !== i && !isDense(columns[k])) this.neighbours.push(i, columns[k]);
      this.degrees.insert(i, this.neighbours.ends[i] - starts[i]);
      this.remaining++;
    }
  }

  eliminateNext(): void {
    const { weight, degrees, supernodes, nextMerged } = this;
    const pivot = degrees.takeLeast();
    const element = supernodes.length;
    weight[pivot] = 0;
    const clique = this.cliqueOf(pivot, element);
    this.measureOutside(clique, element);
    for (let k = 0; k < clique.length; k++) {
      const i = clique[k];
      const hash = this.prune(i, element);
      // What touches nothing outside the element goes with the pivot.
      const twin = degrees.of[i] === 0 ? pivot : this.twinOf(i, hash, element);
      if (twin === i) continue;
      if (twin !== pivot) weight[twin] += weight[i];
      weight[i] = 0;
      const after = nextMerged[twin];
      nextMerged[twin] = nextMerged[i];
      nextMerged[i] = after;
    }
    const pivots = [pivot];
    for (let i = nextMerged[pivot]; i !== pivot; i = nextMerged[i]) pivots.push(i);
    this.remaining -= pivots.length;
    let boundary = 0;
    for (let k = 0; k < clique.length; k++) boundary += weight[clique[k]];
    for (let k = 0; k < clique.length; k++) {
      const i = clique[k];
      if (weight[i] === 0) continue;
      this.elements.push(i, element);
      degrees.insert(i, Math.min(degrees.of[i] + boundary, this.remaining) - weight[i]);
    }
    this.members.push(clique);
    supernodes.push({ pivots, boundary, parent: -1 });
  }

  /** The variables that the pivot touches, by itself or through its elements, which the new one absorbs. */
  private cliqueOf(pivot: number, element: number): number[] {
    const { neighbours, elements, members } = this;
    const clique: number[] = [];
    for (let k = neighbours.starts[pivot]; k < neighbours.ends[pivot]; k++)
      this.enlist(neighbours.items[k], element, clique);
    for (let k = elements.starts[pivot]; k < elements.ends[pivot]; k++) {
      const variables = members[elements.items[k]];
      for (let l = 0; l < variables.length; l++) this.enlist(variables[l], element, clique);
      this.absorb(elements.items[k], element);
    }
    return clique;
  }

  private enlist(i: number, element: number, clique: number[]): void {
    if (this.weight[i] === 0 || this.inElement[i] === element) return;
    this.inElement[i] = element;
    this.degrees.remove(i);
    clique.push(i);
  }

  private absorb(e: number, element: number): void {
    if (this.supernodes[e].parent < 0) this.supernodes[e].parent = element;
    this.members[e] = NONE;
  }

  private measureOutside(clique: readonly number[], element: number): void {
    const { outside, seenAt, elements } = this;
    for (let k = 0; k < clique.length; k++)
      for (let i = clique[k], l = elements.starts[i]; l < elements.ends[i]; l++) {
        const e = elements.items[l];
        if (seenAt[e] !== element) outside[e] = this.supernodes[e].boundary;
        seenAt[e] = element;
        outside[e] -= this.weight[i];
      }
  }

  /** Drops what the new element covers, and bounds the degree outside that. Gives a hash of what is left. */
  private prune(i: number, element: number): number {
    const { weight, outside, degrees, elements, neighbours } = this;
    let degree = 0;
    let hash = 0;
    let end = elements.ends[i];
    elements.ends[i] = elements.starts[i];
    for (let k = elements.starts[i]; k < end; k++) {
      const e = elements.items[k];
      if (this.supernodes[e].parent >= 0 || outside[e] === 0) this.absorb(e, element);
      else {
        elements.push(i, e);
        degree += outside[e];
        hash += e;
      }
    }
    end = neighbours.ends[i];
    neighbours.ends[i] = neighbours.starts[i];
    for (let k = neighbours.starts[i]; k < end; k++) {
      const j = neighbours.items[k];
      if (weight[j] === 0 || this.inElement[j] === element) continue;
      neighbours.push(i, j);
      degree += weight[j];
      hash += j;
    }
    degrees.of[i] = Math.min(degrees.of[i], degree);
    return hash % weight.length;
  }

  /** An earlier variable of the element that has the same lists, or else `i` itself. */
  private twinOf(i: number, hash: number, element: number): number {
    const { firstAlike, nextAlike, hashedAt } = this;
    const first = hashedAt[hash] === element ? firstAlike[hash] : -1;
    for (let j = first; j >= 0; j = nextAlike[j])
      if (this.elements.areEqual(i, j) && this.neighbours.areEqual(i, j)) return j;
    nextAlike[i] = first;
    firstAlike[hash] = i;
    hashedAt[hash] = element;
    return i;
  }
}

/** For a symmetric pattern. The last supernode has the dense variables, which would make every step slow, and is the root. */
export function orderByDegree(pattern: Pattern): Supernode[] {
  const { height: n, starts } = pattern;
  const most = Math.max(16, 10 * Math.sqrt(n));
  const isDense = (i: number): boolean => starts[i + 1] - starts[i] > most;
  const graph = new QuotientGraph(pattern, isDense);
  while (graph.remaining > 0) graph.eliminateNext();
  const { supernodes } = graph;
  for (const node of supernodes) if (node.parent < 0) node.parent = supernodes.length;
  return [...supernodes, { pivots: range(n).filter(isDense), boundary: 0, parent: -1 }];
}
