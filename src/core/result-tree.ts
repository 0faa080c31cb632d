/** What a user's function gives back to a transform. */

import { synchronous } from "./checks.js";
import { readCount } from "./frames.js";
import { show } from "./show.js";
import { Tensor } from "./tensor.js";
import { flattenLeaves, type Leaf, leafToTensor, type TreeStructure } from "./tree.js";

/** Transforms work on flat lists. This notes the tree of a function's result as it is flattened, to rebuild it afterwards. */
export class ResultTree {
  /** Known once a result has been flattened. */
  structure!: TreeStructure;

  /** @param root What errors call the result. */
  constructor(
    private readonly name: string,
    private readonly root = "the result",
    private readonly toTensor: (name: string, leaf: Leaf) => Tensor = leafToTensor,
  ) {}

  flatten(result: unknown): Tensor[] {
    const [leaves, structure] = flattenLeaves(this.name, this.root, synchronous(this.name, result));
    this.structure = structure;
    return leaves.map((leaf) => this.toTensor(this.name, leaf));
  }

  /** Runs a user's function, {@link guarded}, and flattens its result. */
  of(run: () => unknown): Tensor[] {
    return this.flatten(guarded(this.name, run));
  }

  build<Result>(leaves: readonly unknown[]): Result {
    return this.structure.build(leaves) as Result;
  }
}

/** Runs a user's function, and refuses a plain number in its result if that may have been computed from a value that it read. */
export function guarded(name: string, run: () => unknown): unknown {
  const readsBefore = readCount();
  const result = synchronous(name, run());
  if (readCount() === readsBefore) return result;
  const [leaves, structure] = flattenLeaves(name, "the result", result);
  const index = leaves.findIndex((leaf) => !(leaf instanceof Tensor));
  if (index < 0) return result;
  throw new TypeError(
    `${name}: ${structure.paths("the result")[index]} is ${show(leaves[index])}, not a tensor, and a value that was read out carries no derivative; ` +
      "compute it with tensor operations, or wrap it in tensor() if it is a constant",
  );
}
