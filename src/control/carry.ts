import { show, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { flattenLeaves, isLeaf, type Leaf, leafToTensor, type TreeStructure } from "../core/tree.js";
import { isDifferentiable, sameType, typesOf, type ValueType } from "../core/type.js";
import type { DType } from "../kernels/dtype.js";
import { sameShape } from "../kernels/layout.js";
import { fitsIn, toTensor } from "../primitives/operands.js";
import { castLike, owned } from "../primitives/structural.js";
import type { ClosedProgram } from "../staging/program.js";
import { type IntegerTest, stage } from "../staging/stage.js";

/** A bare number stays a literal, so that it can still take an integer dtype. */
export const toCarry = (name: string, leaf: Leaf): Tensor =>
  typeof leaf === "number" ? toTensor(name, leaf) : owned(leafToTensor(name, leaf));

export function flattenCarry(name: string, root: string, tree: unknown): [Tensor[], TreeStructure] {
  const [leaves, structure] = flattenLeaves(name, root, tree);
  return [leaves.map((leaf) => toCarry(name, leaf)), structure];
}

/** The leaves of `value`, which must have the structure of another tree, and its constants: those cannot change at run time. */
export function leavesLike(name: string, root: string, structure: TreeStructure, value: unknown): Tensor[] {
  return structure.match(name, root, value, undefined, true).map((leaf, i) => {
    if (isLeaf(leaf)) return toCarry(name, leaf);
    throw new TypeError(
      `${name}: ${structure.paths(root)[i]} is ${show(leaf)}, where its counterpart is a tensor; the trees must have one structure`,
    );
  });
}

/** The type that both fit, or null. Only a weak one adapts, and to an integer dtype only if its value, of the two given, fits. */
export function commonType(a: ValueType, b: ValueType, values: readonly (Tensor | null)[]): ValueType | null {
  if (!sameShape(a.shape, b.shape)) return null;
  if (!a.weak && !b.weak) return sameType(a, b) ? a : null;
  const strong = a.weak ? b : a;
  return isDifferentiable(strong) || fitsIn(values[a.weak ? 0 : 1], strong.dtype) ? strong : null;
}

export function changedCarry(name: string, path: string, before: ValueType, after: ValueType): Error {
  return new TypeError(
    `${name}: ${path} starts as ${showType(before)} but becomes ${showType(after)}; it must keep its shape and dtype, so start it as a tensor of the type that it will have`,
  );
}

/**
 * Stages a loop's body, whose first inputs and outputs are the carry. A carry that starts as a bare number takes the dtype
 * that the body gives it, and the body is then staged again.
 */
export function stageBody(
  name: string,
  body: (inputs: readonly Tensor[]) => readonly Tensor[],
  init: readonly Tensor[],
  others: readonly ValueType[],
  paths: () => string[] = () => [],
): [ClosedProgram, Tensor[]] {
  const mayBeInteger = init.map(({ isLiteral }) => isLiteral);
  for (let types = typesOf(init); ; ) {
    let settled = types;
    const actedAsInteger = new Set<number>();
    const noteIfFits = (i: number, dtype: DType): boolean => {
      const fits = fitsIn(init[i], dtype);
      if (fits) actedAsInteger.add(i);
      return fits;
    };
    const tests = types.map(({ weak }, i): IntegerTest | null =>
      weak && mayBeInteger[i] ? (dtype) => noteIfFits(i, dtype) : null,
    );
    const flat = (inputs: readonly Tensor[]): Tensor[] => {
      const outputs = body(inputs);
      settled = types.map((type, i) => {
        const common = commonType(type, outputs[i].type, [init[i], outputs[i]]);
        if (common) return common;
        throw changedCarry(name, paths()[i], type, outputs[i].type);
      });
      return outputs.map((output, i) => (i < types.length ? castLike(output, settled[i]) : output));
    };
    const closed = stage(name, flat, [...types, ...others], tests);
    // A carry that stays a float may not be integer-valued after the first step.
    const mistaken = [...actedAsInteger].filter((i) => isDifferentiable(settled[i]));
    for (const i of mistaken) mayBeInteger[i] = false;
    if (mistaken.length > 0) continue;
    if (settled.every((type, i) => type.key === types[i].key))
      return [closed, init.map((value, i) => castLike(value, settled[i]))];
    types = settled;
  }
}
