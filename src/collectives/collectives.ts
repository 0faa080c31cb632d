/** Operations across the rows of a named axis, which are the examples of a `vmap` or the processes of a job. */

import { boundAxes, type NamedAxis } from "../core/axes.js";
import { checkAxisName, checkReal, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { flattenTensors } from "../core/tree.js";
import type { Tensors } from "../core/tree-types.js";
import { isHalf } from "../core/type.js";
import { range } from "../kernels/layout.js";
import { max } from "../library/statistics.js";
import { div } from "../primitives/arithmetic.js";
import { toFloat } from "../primitives/operands.js";
import { castLike, ensureDType, identity, widened } from "../primitives/structural.js";
import type { Exchange, Pairs } from "./exchange.js";
import { communicate } from "./primitive.js";

function axisNamed(name: string, axisName: string): NamedAxis {
  checkAxisName(name, axisName);
  const axis = boundAxes.findLast((each) => each.name === axisName);
  if (axis) return axis;
  const known = new Set(boundAxes.flatMap((each) => (each.name === undefined ? [] : [show(each.name)])));
  throw new RangeError(
    `${name}: no axis is named ${show(axisName)} here${known.size > 0 ? `, only ${[...known].join(" and ")}` : ""}; give that as the axisName of vmap or of world.parallel`,
  );
}

function axesNamed(name: string, axisNames: string | readonly string[]): NamedAxis[] {
  const axes = (Array.isArray(axisNames) ? axisNames : [axisNames]).map((each) => axisNamed(name, each));
  if (new Set(axes).size === axes.length) return axes;
  throw new RangeError(`${name}: an axis is named twice in ${JSON.stringify(axisNames)}; name each once`);
}

type Across = (axis: NamedAxis, exchange: Exchange, leaves: readonly Tensor[]) => Tensor[];

/** The tree of what `run` makes of all the leaves. */
function onLeaves<Tree>(name: string, tree: Tree, run: (leaves: Tensor[], across: Across) => Tensor[]): Tensors<Tree> {
  const [leaves, structure] = flattenTensors(name, "tree", tree);
  const paths = structure.paths("tree");
  const across: Across = (axis, exchange, operands) =>
    communicate({ axis, exchange, name, paths, passes: [] }, operands).slice(1);
  return structure.build(run(leaves, across)) as Tensors<Tree>;
}

const totals = (axes: readonly NamedAxis[], leaves: readonly Tensor[], across: Across): Tensor[] =>
  axes.reduce(
    (terms, axis) => across(axis, { kind: "sum" }, terms),
    leaves.map((leaf) => (leaf.dtype === "bool" ? ensureDType(leaf, "int32") : leaf)),
  );

/**
 * The sum of each leaf over the rows of one named axis or several. Every row gets it. Its transpose is `psum` too, so a gradient taken
 * in a row is that of the sum of all rows' results.
 * @group Collectives
 * @example
 * ```ts
 * import { psum, type Tensor, tensor, vmap } from "cotangent";
 *
 * const shares = vmap((x: Tensor) => x.div(psum(x, "i")), { axisName: "i" });
 * console.log(shares(tensor([1, 3])).toArray()); // [ 0.25, 0.75 ]
 * ```
 */
export function psum<Tree>(tree: Tree, axisName: string | readonly string[]): Tensors<Tree> {
  checkSurplus("psum", arguments, 2);
  const axes = axesNamed("psum", axisName);
  return onLeaves("psum", tree, (leaves, across) => totals(axes, leaves, across));
}

/**
 * The mean of each leaf over the rows of one named axis or several.
 * @group Collectives
 * @example
 * ```ts
 * import { pmean, type Tensor, tensor, vmap } from "cotangent";
 *
 * const centred = vmap((x: Tensor) => x.sub(pmean(x, "i")), { axisName: "i" });
 * console.log(centred(tensor([1, 3])).toArray()); // [ -1, 1 ]
 * ```
 */
export function pmean<Tree>(tree: Tree, axisName: string | readonly string[]): Tensors<Tree> {
  checkSurplus("pmean", arguments, 2);
  const axes = axesNamed("pmean", axisName);
  const count = axes.reduce((product, { size }) => product * size, 1);
  return onLeaves("pmean", tree, (leaves, across) => {
    // As floats from the start, so that a sum of integers cannot wrap round, nor one of halves overflow.
    const terms = leaves.map((leaf) => widened(toFloat("pmean", leaf)));
    return totals(axes, terms, across).map((total, i) =>
      isHalf(leaves[i]) ? castLike(div(total, count), leaves[i].type) : div(total, count),
    );
  });
}

/**
 * The greatest value of each element over the rows of one named axis or several. As with `max`, NaN wins, and ties share the derivative.
 * @group Collectives
 * @example
 * ```ts
 * import { pmax, type Tensor, tensor, vmap } from "cotangent";
 *
 * console.log(vmap((x: Tensor) => pmax(x, "i"), { axisName: "i" })(tensor([1, 3])).toArray()); // [ 3, 3 ]
 * ```
 */
export function pmax<Tree>(tree: Tree, axisName: string | readonly string[]): Tensors<Tree> {
  checkSurplus("pmax", arguments, 2);
  const axes = axesNamed("pmax", axisName);
  // MPI's own maximum leaves NaN undefined, and the derivative needs to know of every tie.
  return onLeaves("pmax", tree, (leaves, across) =>
    axes
      .reduce(
        (rows, axis) => across(axis, { kind: "gather" }, rows),
        leaves.map((leaf) => checkReal("pmax", leaf)),
      )
      .map((all) => max(all, range(axes.length))),
  );
}

/**
 * Each leaf of all the rows of a named axis, stacked along a new first axis.
 * @group Collectives
 * @example
 * ```ts
 * import { allGather, type Tensor, tensor, vmap } from "cotangent";
 *
 * const gaps = vmap((x: Tensor) => allGather(x, "i").sub(x), { axisName: "i" });
 * console.log(gaps(tensor([1, 3])).toArray()); // [ [ 0, 2 ], [ -2, 0 ] ]
 * ```
 */
export function allGather<Tree>(tree: Tree, axisName: string): Tensors<Tree> {
  checkSurplus("allGather", arguments, 2);
  const axis = axisNamed("allGather", axisName);
  return onLeaves("allGather", tree, (leaves, across) => across(axis, { kind: "gather" }, leaves));
}

/** A sorted copy, so that processes may list them in any order. */
function checkPairs(pairs: unknown, { name, size }: NamedAxis): Pairs {
  const isRow = (row: number): boolean => Number.isInteger(row) && row >= 0 && row < size;
  if (!Array.isArray(pairs))
    throw new TypeError(`ppermute: pairs is ${show(pairs)}; give an array of [source, destination]`);
  const seen = [new Set<number>(), new Set<number>()];
  for (const [i, pair] of pairs.entries()) {
    if (!Array.isArray(pair) || pair.length !== 2 || !isRow(pair[0]) || !isRow(pair[1]))
      throw new RangeError(
        `ppermute: pairs[${i}] is ${Array.isArray(pair) ? `[${pair.map(show).join(", ")}]` : show(pair)}; give [source, destination], each a whole number below ${size}, the size of ${show(name)}`,
      );
    for (const [end, role] of ["source", "destination"].entries()) {
      if (seen[end].has(pair[end]))
        throw new RangeError(
          `ppermute: ${pair[end]} is the ${role} of two pairs; a row may send once and receive once`,
        );
      seen[end].add(pair[end]);
    }
  }
  return pairs.map(([source, destination]) => [source, destination] as const).sort(([a], [b]) => a - b);
}

/**
 * Sends each row's tree to another row, by pairs of `[source, destination]`. A row that is no destination gets zeros.
 * @group Collectives
 * @example
 * ```ts
 * import { ppermute, type Tensor, tensor, vmap } from "cotangent";
 *
 * const shifted = vmap((x: Tensor) => ppermute(x, "i", [[0, 1], [1, 2]]), { axisName: "i" });
 * console.log(shifted(tensor([1, 2, 3])).toArray()); // [ 0, 1, 2 ]
 * ```
 */
export function ppermute<Tree>(tree: Tree, axisName: string, pairs: readonly (readonly number[])[]): Tensors<Tree> {
  checkSurplus("ppermute", arguments, 3);
  const axis = axisNamed("ppermute", axisName);
  const exchange: Exchange = { kind: "permute", pairs: checkPairs(pairs, axis) };
  return onLeaves("ppermute", tree, (leaves, across) => across(axis, exchange, leaves));
}

/**
 * This row's place along a named axis, as an int32 scalar.
 * @group Collectives
 * @example
 * ```ts
 * import { axisIndex, type Tensor, tensor, vmap } from "cotangent";
 *
 * console.log(vmap((x: Tensor) => x.mul(axisIndex("i")), { axisName: "i" })(tensor([5, 5])).toArray()); // [ 0, 5 ]
 * ```
 */
export function axisIndex(axisName: string): Tensor {
  checkSurplus("axisIndex", arguments, 1);
  return identity(axisNamed("axisIndex", axisName).index);
}
