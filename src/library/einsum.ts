/** Einstein summation, as transposes and batched matrix products. */

import { checkSurplus } from "../core/checks.js";
import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { range, sizeOf } from "../kernels/layout.js";
import { mul } from "../primitives/arithmetic.js";
import { product } from "../primitives/matmul.js";
import { promote } from "../primitives/operands.js";
import { ensureBroadcast, ensureShape, permute } from "../primitives/structural.js";
import { diagonal } from "./diagonals.js";
import { sum } from "./statistics.js";

/** A tensor with a label for each axis. Axes under an ellipsis are labelled by their distance from its end. */
interface Term {
  readonly value: Tensor;
  readonly labels: readonly string[];
}

const ellipsis = (count: number): string[] => range(count).map((i) => `.${count - i}`);
const lettersOf = (text: string, dots: readonly string[]): string[] =>
  text.split("...").flatMap((part, i) => [...(i > 0 ? dots : []), ...part]);

function parse(spec: string, operands: readonly Tensor[]): { terms: Term[]; output: string[] } {
  const refuse = (cause: string): Error => new RangeError(`einsum: ${show(spec)} ${cause}`);
  const [left, right, ...more] = typeof spec === "string" ? spec.replace(/\s/g, "").split("->") : ["?"];
  const inputs = left.split(",");
  if (more.length > 0 || ![...inputs, right ?? ""].every((text) => /^[A-Za-z]*(\.\.\.)?[A-Za-z]*$/.test(text)))
    throw refuse('is not a specification; write one like "ij,jk->ik"');
  if (inputs.length !== operands.length)
    throw refuse(`names ${inputs.length} operands, but there are ${operands.length}`);
  let broadcastRank = 0;
  const terms = operands.map((value, i) => {
    const spare = value.ndim - inputs[i].replace("...", "").length;
    if (spare < 0 || (spare > 0 && !inputs[i].includes("...")))
      throw refuse(`has "${inputs[i]}" for ${showType(value)}; give one letter for each axis`);
    broadcastRank = Math.max(broadcastRank, spare);
    return { value, labels: lettersOf(inputs[i], ellipsis(spare)) };
  });
  const all = terms.flatMap(({ labels }) => labels);
  const once = all.filter((label) => label[0] !== "." && all.indexOf(label) === all.lastIndexOf(label)).sort();
  const output =
    right === undefined ? [...ellipsis(broadcastRank), ...once] : lettersOf(right, ellipsis(broadcastRank));
  const bad = output.find((label, i) => !all.includes(label) || output.indexOf(label) !== i);
  if (bad) throw refuse(`has "${bad}" in its output ${all.includes(bad) ? "twice" : "but in no operand"}`);
  return { terms, output };
}

const arranged = ({ value, labels }: Term, order: readonly string[]): Tensor =>
  permute(value, { order: order.map((label) => labels.indexOf(label)) });

/** Takes diagonals of repeated labels, and sums over the labels that are not `needed`. */
function reduced({ value, labels }: Term, needed: readonly string[]): Term {
  const second = labels.findIndex((label, i) => labels.indexOf(label) !== i);
  if (second >= 0) {
    const pair = [labels.indexOf(labels[second]), second];
    const rest = range(labels.length).filter((axis) => !pair.includes(axis));
    return reduced(
      {
        value: diagonal(permute(value, { order: [...rest, ...pair] })),
        labels: [...rest, second].map((axis) => labels[axis]),
      },
      needed,
    );
  }
  const axes = range(labels.length).filter((axis) => !needed.includes(labels[axis]));
  return {
    value: axes.length > 0 ? sum(value, axes) : value,
    labels: labels.filter((label) => needed.includes(label)),
  };
}

function contracted(
  a: Term,
  b: Term,
  needed: readonly string[],
  sizeOfAll: (labels: readonly string[]) => number[],
): Term {
  const shared = a.labels.filter((label) => b.labels.includes(label));
  const [batch, depth] = [true, false].map((isKept) => shared.filter((label) => needed.includes(label) === isKept));
  const [rows, columns] = [a, b].map(({ labels }) => labels.filter((label) => !shared.includes(label)));
  const matrices = (term: Term, down: string[], across: string[]): Tensor =>
    ensureShape(arranged(term, [...batch, ...down, ...across]), [
      ...sizeOfAll(batch),
      sizeOf(sizeOfAll(down)),
      sizeOf(sizeOfAll(across)),
    ]);
  const labels = [...batch, ...rows, ...columns];
  return {
    value: ensureShape(product(matrices(a, rows, depth), matrices(b, depth, columns)), sizeOfAll(labels)),
    labels,
  };
}

/** The first pair whose result is smallest, among those that share a label if any do. No term repeats a label. */
function cheapestPair(terms: readonly Term[], output: readonly string[], sizes: ReadonlyMap<string, number>): Term[] {
  const holders = new Map<string, number[]>();
  for (const [i, { labels }] of terms.entries())
    for (const label of labels) holders.set(label, [...(holders.get(label) ?? []), i]);
  const linked = [...holders.values()].flatMap((list) =>
    list.flatMap((i, at) => list.slice(at + 1).map((j) => [i, j])),
  );
  const bySize = (): number[] => range(terms.length).sort((i, j) => terms[i].value.size - terms[j].value.size);
  let best = {
    pair:
      linked.length > 0
        ? linked[0]
        : bySize()
            .slice(0, 2)
            .sort((i, j) => i - j),
    size: Infinity,
  };
  for (const pair of linked.sort(([a, b], [c, d]) => a - c || b - d)) {
    let size = 1;
    for (const label of new Set([...terms[pair[0]].labels, ...terms[pair[1]].labels]))
      if (output.includes(label) || holders.get(label)?.some((i) => !pair.includes(i)))
        size *= sizes.get(label) as number;
    if (size < best.size) best = { pair, size };
  }
  return best.pair.map((i) => terms[i]);
}

/**
 * Einstein summation, such as `einsum("bij,bjk->bik", a, b)`. `...` stands for broadcast axes, and without `->` the
 * output has the letters that occur once, in alphabetical order. Pairs are contracted smallest result first.
 * @group Products
 * @example
 * ```ts
 * import { einsum } from "cotangent";
 *
 * console.log(einsum("ij,j->i", [[1, 2], [3, 4]], [1, 1])); // Tensor float32[2] [3, 7]
 * ```
 */
export function einsum(spec: string, ...operands: readonly TensorLike[]): Tensor {
  const parsed = parse(spec, promote("einsum", operands, "number"));
  const { output } = parsed;
  const sizes = new Map<string, number>();
  for (const { value, labels } of parsed.terms) {
    for (const [axis, label] of labels.entries()) {
      const [known, size] = [sizes.get(label) ?? 1, value.shape[axis]];
      const differs = (known !== 1 && size !== 1 && known !== size) || value.shape[labels.indexOf(label)] !== size;
      if (differs)
        throw new RangeError(
          `einsum: in ${show(spec)}, ${label[0] === "." ? "a broadcast axis" : `"${label}"`} has the sizes ${known} and ${size}; they must be equal`,
        );
      sizes.set(label, size === 1 ? known : size);
    }
  }
  const sizeOfAll = (labels: readonly string[]): number[] => labels.map((label) => sizes.get(label) as number);
  let terms = parsed.terms.map(({ value, labels }) => ({ value: ensureBroadcast(value, sizeOfAll(labels)), labels }));
  const neededBeyond = (...skipped: Term[]): string[] => [
    ...output,
    ...terms.flatMap((term) => (skipped.includes(term) ? [] : term.labels)),
  ];
  terms = terms.map((term) => reduced(term, neededBeyond(term)));
  while (terms.length > 1) {
    const [a, b] = cheapestPair(terms, output, sizes);
    terms = [contracted(a, b, neededBeyond(a, b), sizeOfAll), ...terms.filter((term) => term !== a && term !== b)];
  }
  return arranged(terms[0], output);
}

/**
 * The matrix of all products of an element of `a` and one of `b`. Both are flattened.
 * @group Products
 * @example
 * ```ts
 * import { outer } from "cotangent";
 *
 * console.log(outer([1, 2], [3, 4]).toArray()); // [ [ 3, 4 ], [ 6, 8 ] ]
 * ```
 */
export function outer(a: TensorLike, b: TensorLike): Tensor {
  checkSurplus("outer", arguments, 2);
  const [left, right] = promote("outer", [a, b], "number");
  return mul(ensureShape(left, [left.size, 1]), ensureShape(right, [1, right.size]));
}
