/** Turns a lazy graph into a plan. */

import { scalarTypeOf } from "./dtype.js";
import { type Expr, input } from "./expr.js";
import { Fusion, type Group } from "./fuse.js";
import { withoutCopies } from "./in-place.js";
import { extremesOf, isRowMajor, type Layout, reshapeStrides, type Shape, sizeOf } from "./layout.js";
import { copy, inMemory, isWhole, type Lazy, type Node } from "./lazy.js";
import {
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

  const lookUp = (operand: Lazy, gatherOffset?: Expr): Expr => {
    const { content, slot, id } = operand.node;
    const key = `${id} ${operand.offset} ${operand.shape} ${operand.strides}`;
    const known = gatherOffset ? undefined : (values.get(operand.node) ?? loaded.get(key));
    if (known) return known;
    const type = scalarTypeOf(slot.type);
    const layout = refine(operand.shape, operand);
    if (content.kind === "literal") reads.push({ kind: "literal", type, value: content.value, ...layout });
    else reads.push(content.kind === "index" ? { kind: "index", ...layout } : { kind: "memory", slot, ...layout });
    const value = input(type, reads.length - 1, gatherOffset);
    if (!gatherOffset) loaded.set(key, value);
    return value;
  };

  const lookUpWithin = ([operand, ...positions]: readonly Lazy[], limits: readonly number[]): Expr => {
    const { slot, id } = operand.node;
    // A bound that holds everywhere is left out.
    const bounds = positions
      .map((each, i) => ({ ...refine(each.shape, each), limit: limits[i] }))
      .filter((bound) => extremesOf(shape, bound).some((position) => position < 0 || position >= bound.limit));
    const read: Read = {
      kind: "memory",
      slot,
      ...refine(operand.shape, operand),
      bounds: bounds.length > 0 ? bounds : undefined,
    };
    const key = `${id} ${JSON.stringify(read)}`;
    if (!loaded.has(key)) loaded.set(key, input(scalarTypeOf(slot.type), reads.push(read) - 1));
    return loaded.get(key) as Expr;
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
      const value = content.limits
        ? lookUpWithin(operands, content.limits)
        : content.gathers
          ? lookUp(operands[0], lookUp(operands[1]))
          : content.apply(...operands.map((operand) => lookUp(operand)));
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
