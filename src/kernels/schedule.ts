/** Turns a lazy graph into a plan. */

import { scalarTypeOf } from "./dtype.js";
import { type Expr, input } from "./expr.js";
import { Fusion, type Group } from "./fuse.js";
import { withoutCopies } from "./in-place.js";
import { extremesOf, isRowMajor, type Layout, reshapeStrides, type Shape, sizeOf } from "./layout.js";
import { copy, inMemory, isWhole, type Lazy, type MapContent, type Node } from "./lazy.js";
import {
  type Bound,
  collapseKernel,
  type Kernel,
  type OperationStep,
  type Plan,
  type Read,
  reshapeKernel,
  type Slot,
  type Step,
  type Write,
} from "./plan.js";

function kernelOf(group: Group, shape: Shape, isStored: (node: Node) => boolean): Kernel {
  const reads: Read[] = [];
  const writes: Write[] = [];
  const values = new Map<Node, Expr>();
  const loaded = new Map<string, Expr>();
  // The group's shape only splits axes of its nodes' shapes, so strides always exist.
  const refine = (from: Shape, { strides, offset }: Layout): Layout => ({
    strides: reshapeStrides(from, strides, shape) as number[],
    offset,
  });

  const readOf = (operand: Lazy): Read => {
    const { content, slot } = operand.node;
    const layout = refine(operand.shape, operand);
    if (content.kind === "literal")
      return { kind: "literal", type: scalarTypeOf(slot.type), value: content.value, ...layout };
    return content.kind === "index" ? { kind: "index", ...layout } : { kind: "memory", slot, ...layout };
  };

  /** @param bounds Those that hold everywhere are left out. */
  const lookUp = (operand: Lazy, bounds: readonly Bound[] = []): Expr => {
    const { slot, id } = operand.node;
    const fused = values.get(operand.node);
    if (fused) return fused;
    const binding = bounds.filter((bound) =>
      extremesOf(shape, bound).some((position) => position < 0 || position >= bound.limit),
    );
    const key = `${id} ${operand.offset} ${operand.shape} ${operand.strides}${binding.length > 0 ? JSON.stringify(binding) : ""}`;
    if (!loaded.has(key)) {
      const read = binding.length > 0 ? { ...readOf(operand), bounds: binding } : readOf(operand);
      loaded.set(key, input(scalarTypeOf(slot.type), reads.push(read) - 1));
    }
    return loaded.get(key) as Expr;
  };

  const valueOfMap = ({ apply, gathers, limits }: MapContent, operands: readonly Lazy[]): Expr => {
    const [first, second] = operands;
    if (limits)
      return lookUp(
        first,
        limits.map((limit, i) => ({ ...refine(first.shape, operands[i + 1]), limit })),
      );
    if (!gathers) return apply(...operands.map((operand) => lookUp(operand)));
    const offsets = lookUp(second);
    return input(scalarTypeOf(first.node.slot.type), reads.push(readOf(first)) - 1, offsets);
  };

  for (const node of group.nodes) {
    const { content, operands, slot } = node;
    if (content.kind === "reduce") {
      writes.push({
        slot,
        ...refine(operands[0].shape, content.written),
        value: lookUp(operands[0]),
        reduce: content.op,
      });
    } else if (content.kind === "map") {
      const value = valueOfMap(content, operands);
      values.set(node, value);
      if (isStored(node)) writes.push({ slot, ...refine(operands[0].shape, content.written), value });
    }
  }
  return collapseKernel({ shape, reads, writes });
}

/** Makes `kernel` the epilogue of `step`, if that is a contraction whose product it reads in order. */
function attachEpilogue(step: Step | undefined, kernel: Kernel): boolean {
  if (!step || !("operation" in step) || step.operation.kind !== "contract" || step.epilogue) return false;
  const [product] = step.outputs;
  const reads = kernel.reads.filter((read) => read.kind === "memory" && read.slot === product);
  const inOrder =
    reads.length > 0 && reads.every(({ offset, strides }) => offset === 0 && isRowMajor(kernel.shape, strides));
  if (!inOrder || sizeOf(kernel.shape) !== product.size || kernel.writes.some((write) => write.reduce)) return false;
  const { batch, rows, depth } = step.operation;
  const [a, b] = step.inputs.map(({ shape }) => shape);
  const groups = [a.slice(0, batch), a.slice(batch, batch + rows), b.slice(batch + depth)];
  step.epilogue = reshapeKernel(kernel, groups.map(sizeOf)) ?? undefined;
  return step.epilogue !== undefined;
}

/**
 * The plan that computes `results`, none of them empty, from the sources over `inputs`, and runs `effects`.
 * @param ownsInputs Whether the plan is to go through `updating`.
 */
export function schedule(
  inputs: readonly Slot[],
  results: readonly Lazy[],
  effects: readonly Node[] = [],
  ownsInputs = false,
): Plan {
  const taken = new Set(inputs);
  const roots = results.map((result) => {
    const root = isWhole(result) && !taken.has(result.node.slot) ? inMemory(result).node : null;
    taken.add(result.node.slot);
    return root ?? copy(result).node;
  });
  const rootSet = new Set(roots);
  const fusion = new Fusion([...roots, ...effects], ownsInputs);
  const steps: Step[] = [];
  /** The index of the last step that each group waits for or is. */
  const finished = new Map<Group, number>();

  for (const group of fusion.ordered()) {
    const latest = fusion
      .dependencies(group)
      .reduce((most, other) => Math.max(most, finished.get(other) as number), -1);
    const [{ content, operands }] = group.nodes;
    let step: Step | null = null;
    if (group.domain) {
      const kernel = kernelOf(group, group.domain.shape, (node) => rootSet.has(node) || fusion.isReadOutside(node));
      if (!attachEpilogue(steps[latest], kernel)) step = kernel;
    } else if (content.kind === "operation") {
      const accesses = operands.map(({ node, shape, strides, offset }) => ({
        slot: node.slot,
        shape,
        strides,
        offset,
      }));
      step = { operation: content.operation, inputs: accesses, outputs: content.outputs } satisfies OperationStep;
    }
    finished.set(group, step ? steps.push(step) - 1 : latest);
  }
  return withoutCopies({ inputs, outputs: roots.map(({ slot }) => slot), steps });
}
