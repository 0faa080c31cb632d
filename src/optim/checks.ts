/** Argument checks that the optimisers and solvers share. */

import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { isLeaf, leafToTensor, type TreeStructure } from "../core/tree.js";
import type { TensorType } from "../core/type.js";
import { sameShape } from "../kernels/layout.js";

const RANGES = {
  "a finite number": Number.isFinite,
  "a number, 0 or more": (value: number) => value >= 0 && value < Infinity,
  "a number above 0": (value: number) => value > 0,
  "a number from 0 to 1": (value: number) => value >= 0 && value <= 1,
  "a number from 0 up to, but not including, 1": (value: number) => value >= 0 && value < 1,
};

/** Checks each of `values`, whose field names are the names that the user knows. */
export function checkNumbers(name: string, range: keyof typeof RANGES, values: Record<string, unknown>): void {
  for (const [what, value] of Object.entries(values))
    if (typeof value !== "number" || !RANGES[range](value))
      throw new RangeError(`${name}: ${what} is ${show(value)}; give ${range}`);
}

/** The leaves of `tree`, which must have `structure` and the shapes of `like`. Broadcasting would hide a mistake. */
export function leavesShapedLike(
  name: string,
  root: string,
  tree: unknown,
  structure: TreeStructure,
  like: readonly TensorType[],
): Tensor[] {
  return structure.match(name, root, tree).map((leaf, i) => {
    if (isLeaf(leaf)) {
      const tensor = leafToTensor(name, leaf);
      if (sameShape(tensor.shape, like[i].shape)) return tensor;
    }
    throw new TypeError(
      `${name}: ${structure.paths(root)[i]} is ${show(leaf)}, but its counterpart is ${showType(like[i])}; the trees must have the same structure and shapes`,
    );
  });
}
