/** What the forward modes share: a companion for each tensor that moves, computed with its primal, and dying with it. */

import type { AnyPrimitive, FlatFunction } from "../core/primitive.js";
import { apply, type Layer, type Region, suspendLayers, withLayer } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable } from "../core/type.js";
import { identity } from "../primitives/structural.js";
import { equationsFor } from "../staging/dependence.js";
import { type Environment, replayInto } from "../staging/replay.js";
import { Segment } from "./segment.js";
import { SmoothSquares } from "./smooth-squares.js";

/** A constant's companion is null. */
export type Pushed<Companion> = [outputs: readonly Tensor[], companions: readonly (Companion | null)[]];

/** Computes the companion of a tensor that was made in the body of a custom rule. Most are never asked for. */
type Deferred<Companion> = (primal: Tensor) => Companion | null;

export abstract class ForwardLayer<Companion extends object> implements Layer {
  reads = 0;
  private readonly squares = new SmoothSquares({
    process: (primitive, inputs, params) => this.accumulate(primitive, inputs, params),
    tracks: (tensor) => this.tracks(tensor),
  });
  private readonly companions = new WeakMap<Tensor, Companion | null | Deferred<Companion>>();
  private segment: Segment | null = null;

  /** Runs a call of which at least one input moves. */
  protected abstract push(
    primitive: AnyPrimitive,
    inputs: readonly Tensor[],
    companions: readonly (Companion | null)[],
    params: unknown,
  ): Pushed<Companion>;

  watch(primal: Tensor, companion: Companion | null): void {
    primal.markVariable();
    this.companions.set(primal, companion);
  }

  tracks(tensor: Tensor): boolean {
    return this.companions.has(tensor);
  }

  companionOf(primal: Tensor): Companion | null {
    const companion = this.companions.get(primal) ?? null;
    return typeof companion === "function" ? companion(primal) : companion;
  }

  /** The outputs of `f` and their companions. Each moving input gets a fresh handle, in case it is passed twice or also captured. */
  run(f: FlatFunction, inputs: readonly Tensor[], companions: readonly (Companion | null)[]): Pushed<Companion> {
    const handles = inputs.map((input, i) => {
      if (!companions[i] || !isDifferentiable(input)) return input;
      const handle = identity(input);
      this.watch(handle, companions[i]);
      return handle;
    });
    const outputs = withLayer(this, () => f(handles));
    return [outputs, outputs.map((output) => this.companionOf(output))];
  }

  /** Forward mode saves nothing, so a checkpoint changes nothing. */
  enter(region: Region): (() => void) | undefined {
    if (this.segment) return this.segment.enter(region);
    if (region.kind === "checkpoint") return undefined;
    const resume = suspendLayers(this);
    const replayed: Environment = new Map();
    const deferred: Deferred<Companion> = (primal) => {
      for (const x of segment.captured) replayed.set(x.id, x);
      const open = this.segment;
      this.segment = null;
      try {
        resume(() => replayInto(replayed, equationsFor(segment.equations, [primal], replayed)));
      } finally {
        this.segment = open;
      }
      return this.companionOf(replayed.get(primal.id) as Tensor);
    };
    const segment = new Segment(
      region,
      (tensor) => this.tracks(tensor),
      (tensor) => this.companions.set(tensor, deferred),
    );
    this.segment = segment;
    return () => {
      this.segment = null;
    };
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    return this.squares.process(primitive, inputs, params);
  }

  private accumulate(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    if (this.segment) return this.segment.process(primitive, inputs, params);
    if (primitive.differentiable === false) return apply(primitive, inputs, params);
    const given = inputs.map((input, i) => (primitive.ignoresInput?.(i, params) ? null : this.companionOf(input)));
    if (!given.some(Boolean)) return apply(primitive, inputs, params);
    const [outputs, results] = this.push(primitive, inputs, given, params);
    for (const [i, output] of outputs.entries())
      if (results[i] && isDifferentiable(output)) this.companions.set(output, results[i]);
    return outputs as Tensor[];
  }
}
