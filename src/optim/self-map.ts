/** A user's function from a tree to one like it, as a function of real vectors. */

import { checkFunction, synchronous } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import type { TreeStructure } from "../core/tree.js";
import { isComplex } from "../core/type.js";
import { leavesShapedLike } from "./checks.js";
import { flattenStart, type Precision, type Unknowns, unknownsFor, type VectorFunction } from "./unknowns.js";

export class SelfMap {
  readonly unknowns: Unknowns;
  readonly precision: Precision;
  readonly start: Tensor;
  readonly apply: VectorFunction;
  private readonly structure: TreeStructure;

  /** `call` and `root` are what errors call a result of `f`, and the tree. */
  constructor(
    private readonly name: string,
    call: string,
    f: (x: never) => unknown,
    private readonly root: string,
    tree: unknown,
  ) {
    checkFunction(name, f);
    const [leaves, structure] = flattenStart(name, tree, root);
    const first = leavesShapedLike(
      name,
      call,
      synchronous(name, f(structure.build(leaves) as never)),
      structure,
      leaves,
    );
    [this.unknowns, this.precision] = unknownsFor(name, leaves, structure, first);
    [this.structure, this.start, this.apply] = [structure, this.unknowns.pack(leaves), this.onVectors(call, f)];
  }

  /** @param what What to call `tree` in an error. */
  pack(what: string, tree: unknown): Tensor {
    const { name, root, unknowns } = this;
    const leaves = leavesShapedLike(name, what, tree, this.structure, unknowns.types);
    // Dropping an imaginary part would solve another equation.
    if (leaves.some((leaf, i) => isComplex(leaf) && !isComplex(unknowns.types[i])))
      throw new TypeError(
        `${name}: ${what} makes a real part of x complex; start that part of ${root} as a complex tensor`,
      );
    return unknowns.pack(leaves);
  }

  onVectors(what: string, f: (x: never) => unknown): VectorFunction {
    return (x) => this.pack(what, this.unknowns.call(f, x));
  }
}
