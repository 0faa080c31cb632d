/**
 * The interpreter stack. Tapes, accumulators, `vmap`, staging and `intercept` are its layers. A primitive goes to the
 * top layer, which handles it with only the layers beneath it active. So an outer transform sees all the work of an
 * inner one, never the reverse, and perturbations cannot be confused.
 */

import type { Cotangent, DenseDerivative } from "./derivative.js";
import { evaluate } from "./evaluate.js";
import { type Frame, frames, noteRead, type ReadObserver } from "./frames.js";
import type { AnyPrimitive } from "./primitive.js";
import type { Tensor } from "./tensor.js";

/**
 * A run of operations that are differentiated only on demand, by running them again: the function given to `checkpoint`,
 * or the body of a custom rule. Every value made there keeps its derivative, however it gets out.
 */
export interface Region {
  readonly kind: "checkpoint" | "custom";
  /** How often a tape has run it again. */
  recomputations: number;
}

/** Where the user called an operation. */
export interface CallSite {
  readonly name: string;
  /** Made at the call, for its stack. Null if no inspector was there. */
  readonly trace: Error | null;
  /** Where it is at a kink, if that was asked. */
  readonly kinks?: Tensor;
}

/** One run of a derivative rule. */
export interface RuleRun<Results> {
  readonly site: CallSite;
  readonly pass: "backward" | "forward";
  readonly seeds: readonly (DenseDerivative | null)[];
  run(): Results;
  /** The derivatives that come of it. */
  resultsOf(results: Results): readonly (Cotangent | null)[];
}

/** A layer that must see every operation, with its values, where the user called it. */
export interface Inspector {
  /** For a call that has just run, and is being differentiated. */
  callSite?(primitive: AnyPrimitive, inputs: readonly Tensor[], outputs: readonly Tensor[], params: unknown): CallSite;
  /** Runs a derivative rule, and blames its work on its call site. */
  blame?<Results>(rule: RuleRun<Results>): Results;
  /** Told of the result of an operation whose kinks none of its primitives has. Gives the tensor to go on with. */
  markKinks?(name: string, result: Tensor, kinks: () => Tensor): Tensor;
}

export interface Layer extends ReadObserver {
  /** Outputs must be new tensors, because layers know tensors by identity. */
  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[];
  /** Whether it carries a derivative for this tensor. */
  tracks?(tensor: Tensor): boolean;
  /** Told of a region, by a layer that differentiates or records. Gives what to call at its end. */
  enter?(region: Region): (() => void) | undefined;
  /** Told that a rule of the user's is about to run. Unlike built-in ones, it may keep the tensors that it sees. */
  beforeUserRule?(): void;
  /** Whether the tensors under it are not those outside it. */
  readonly isBoundary?: boolean;
  /** Whether nothing passes it: it only records. */
  readonly stages?: boolean;
  readonly inspector?: Inspector;
}

interface StackFrame extends Frame<Layer> {
  readonly below: StackFrame | null;
  /** The nearest inspector that sees what is applied here. */
  readonly inspector: Inspector | undefined;
}

const stack = frames as { top: StackFrame | null };

export function apply<Params>(primitive: AnyPrimitive<Params>, inputs: readonly Tensor[], params: Params): Tensor[] {
  const frame = stack.top;
  if (frame === null) return evaluate(primitive as AnyPrimitive, inputs, params);
  stack.top = frame.below;
  try {
    return frame.layer.process(primitive as AnyPrimitive, inputs, params);
  } finally {
    stack.top = frame;
  }
}

function withStack<T>(frame: StackFrame | null, run: () => T): T {
  const saved = stack.top;
  stack.top = frame;
  try {
    return run();
  } finally {
    stack.top = saved;
  }
}

export function withLayer<T>(layer: Layer, run: () => T): T {
  const below = stack.top;
  return withStack({ layer, below, inspector: layer.inspector ?? (layer.stages ? undefined : below?.inspector) }, run);
}

/** Runs with no transform active. What comes of it counts as read. */
export function withoutLayers<T>(run: () => T): T {
  noteRead(null);
  return withStack(null, run);
}

/** Gives a way to run later under `layer`, which is active, and those that are beneath it now. */
export function suspendLayers(layer: Layer): <T>(run: () => T) => T {
  let { top } = stack;
  while (top && top.layer !== layer) top = top.below;
  return (run) => withStack(top, run);
}

export function withRegion<T>(kind: Region["kind"], run: () => T): T {
  const region = { kind, recomputations: 0 };
  const exits: ((() => void) | undefined)[] = [];
  for (let frame = stack.top; frame; frame = frame.layer.stages ? null : frame.below)
    exits.push(frame.layer.enter?.(region));
  try {
    return run();
  } finally {
    for (const exit of exits) exit?.();
  }
}

export const hasLayers = (): boolean => stack.top !== null;

export const activeInspector = (): Inspector | undefined => stack.top?.inspector;

export const withKinks = (name: string, result: Tensor, kinks: () => Tensor): Tensor =>
  activeInspector()?.markKinks?.(name, result, kinks) ?? result;

/** From the top down. */
export function activeLayers(): Layer[] {
  const layers: Layer[] = [];
  for (let frame = stack.top; frame; frame = frame.below) layers.push(frame.layer);
  return layers;
}

export function beforeUserRule(): void {
  for (let frame = stack.top; frame; frame = frame.below) frame.layer.beforeUserRule?.();
}
