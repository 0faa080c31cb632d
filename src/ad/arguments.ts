import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { Tensors } from "../core/tree-types.js";
import { flattenDifferentiable } from "./boundary.js";

/**
 * The index of an argument, or a list of them.
 * @group Transforms
 */
export type Argnums = number | readonly number[];

/**
 * The types of the arguments that `Nums` picks, with tensors for leaves.
 * @group Transforms
 */
export type Picked<Args extends readonly unknown[], Nums extends Argnums> = [NoInfer<Nums>] extends [infer Given]
  ? Given extends number
    ? Tensors<Args[Given]>
    : { -readonly [Index in keyof Nums]: Tensors<Args[Nums[Index] & number]> }
  : never;

/** The arguments to differentiate by. */
export interface Selection {
  readonly leaves: readonly Tensor[];
  /** All the arguments, with `values` for the picked leaves. */
  argumentsWith(values: readonly unknown[]): unknown[];
  /** The picked argument, or the list of them, with `values` for leaves. */
  pickedWith(values: readonly unknown[]): unknown;
}

export function selectArguments(name: string, args: readonly unknown[], argnums: Argnums): Selection {
  const indices = (Array.isArray(argnums) ? argnums : [argnums]).map((index: number) => {
    if (Number.isInteger(index) && index >= -args.length && index < args.length)
      return index < 0 ? index + args.length : index;
    throw new RangeError(
      `${name}: argnums has ${show(index)}, but the function was called with ${args.length} arguments; give the index of one`,
    );
  });
  if (new Set(indices).size < indices.length)
    throw new RangeError(`${name}: argnums ${show(argnums)} names an argument twice`);
  const trees = indices.map((index) => flattenDifferentiable(name, `args[${index}]`, args[index]));
  const build = (values: readonly unknown[]): unknown[] => {
    let end = 0;
    return trees.map(([{ length }, structure]) => {
      end += length;
      return structure.build(values.slice(end - length, end));
    });
  };
  return {
    leaves: trees.flatMap(([leaves]) => leaves),
    argumentsWith(values) {
      const all = [...args];
      for (const [i, tree] of build(values).entries()) all[indices[i]] = tree;
      return all;
    },
    pickedWith: (values) => (Array.isArray(argnums) ? build(values) : build(values)[0]),
  };
}
