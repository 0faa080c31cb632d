/** Tapes and accumulators as objects, for code that does not have the shape of one function. */

import { checkFunction, checkOptions, checkSurplus, synchronous } from "../core/checks.js";
import type { DenseDerivative, Derivative } from "../core/derivative.js";
import { Placeholder } from "../core/placeholder.js";
import { show, showType } from "../core/show.js";
import { activeLayers, type Layer, withLayer } from "../core/stack.js";
import { Tensor } from "../core/tensor.js";
import { flattenLeaves, type TreeStructure } from "../core/tree.js";
import type { MapLeaves, Tensors, TreeLike } from "../core/tree-types.js";
import { isComplex, isDifferentiable, typesOf } from "../core/type.js";
import { constantLike, owned } from "../primitives/structural.js";
import { Accumulator, plainTangent } from "./accumulator.js";
import { flattenDifferentiable, matchDerivatives, publish } from "./boundary.js";
import { reverseJacobian } from "./jacobians.js";
import { Tape } from "./tape.js";

/** A number has no identity, so a recorder could never find it again. */
function flattenHandles(name: string, root: string, tree: unknown): [Tensor[], TreeStructure] {
  const [leaves, structure] = flattenLeaves(name, root, tree);
  const index = leaves.findIndex((leaf) => !(leaf instanceof Tensor));
  if (index < 0) return [leaves as Tensor[], structure];
  throw new TypeError(
    `${name}: ${structure.paths(root)[index]} is ${show(leaves[index])}, not a tensor; make it one with tensor(), and compute with that`,
  );
}

/** The boundaries that each recorder records inside, innermost first: `vmap`, staging and the bodies of custom rules. */
const enclosing = new WeakMap<Layer, readonly Layer[]>();

const boundaries = (): Layer[] => activeLayers().filter(({ isBoundary }) => isBoundary);

const crossed = (name: string): Error =>
  new Error(
    `${name}: this recorder is used both inside and outside a jit, vmap, loop or custom rule, and would lose what crosses it; record around that call, or keep the recorder inside it`,
  );

/** A recorder can answer only where it recorded, and only for tensors that it could have seen. */
function checkQuestion(name: string, layer: Layer, tensors: readonly Tensor[]): void {
  const around = enclosing.get(layer) ?? boundaries();
  if (around.length > 0 && !boundaries().includes(around[0])) throw crossed(name);
  for (const { storage } of tensors) {
    if (!(storage instanceof Placeholder) || storage.layer === undefined) continue;
    if (!around.includes(storage.layer as Layer)) throw crossed(name);
  }
}

function recordWith<T>(name: string, layer: Layer, f: () => T): T {
  checkFunction(name, f);
  // A layer that stood twice in the stack would count every operation twice.
  if (activeLayers().includes(layer)) return synchronous(name, f());
  const around = boundaries();
  if ((enclosing.get(layer) ?? around)[0] !== around[0]) throw crossed(name);
  enclosing.set(layer, around);
  return synchronous(name, withLayer(layer, f));
}

/**
 * What to give for a value that does not depend on what it is differentiated by.
 * @group Tapes and accumulators
 */
export interface UnconnectedOptions<Unconnected extends "null" | "zero" = "null" | "zero"> {
  /** The default is `"null"`. */
  readonly unconnected?: Unconnected;
}

/**
 * The tree `T` with a derivative at each leaf, which may be `null` unless zeros were asked for.
 * @group Tapes and accumulators
 */
export type Derivatives<T, Unconnected> = Unconnected extends "zero" ? Tensors<T> : MapLeaves<T, Tensor | null>;

function finisher(name: string, unconnected: unknown = "null"): (derivative: Derivative, like: Tensor) => Derivative {
  if (unconnected !== "null" && unconnected !== "zero")
    throw new TypeError(`${name}: unconnected is ${show(unconnected)}; give "null" or "zero"`);
  return (derivative, like) => (derivative || unconnected === "zero" ? publish(derivative, like) : null);
}

/**
 * Records operations on watched tensors, for reverse mode. Tapes nest with each other and with accumulators: an outer
 * one sees an inner one's derivatives being computed.
 * @group Tapes and accumulators
 * @example
 * ```ts
 * import { GradientTape, tensor } from "cotangent";
 *
 * const x = tensor([1, 2]);
 * const tape = new GradientTape();
 * tape.watch(x);
 * const y = tape.record(() => x.square().sum());
 * console.log(tape.gradient(y, x)); // Tensor float32[2] [2, 4]
 * ```
 */
export class GradientTape {
  private readonly tape = new Tape();
  private readonly isPersistent: boolean;
  private isSpent = false;

  /** A tape that is not `persistent` gives one gradient, and frees what it saved on the way. */
  constructor(options: { readonly persistent?: boolean } = {}) {
    checkSurplus("GradientTape", arguments, 1);
    this.isPersistent = checkOptions("GradientTape", options, ["persistent"]).persistent ?? false;
  }

  /** Follows a tensor, or all in a tree, from now on. */
  watch(tree: unknown): void {
    checkSurplus("GradientTape.watch", arguments, 1);
    this.checkUsable("watch");
    for (const leaf of flattenHandles("GradientTape.watch", "the argument", tree)[0])
      if (isDifferentiable(leaf)) this.tape.watch(leaf);
  }

  /** Runs `f` with the tape recording, and gives its result. */
  record<Result>(f: () => Result): Result {
    checkSurplus("GradientTape.record", arguments, 1);
    this.checkUsable("record");
    return this.whilePaused(false, () => recordWith("GradientTape.record", this.tape, f));
  }

  /** Runs `f` unseen by this tape. Other tapes go on recording. */
  stopRecording<Result>(f: () => Result): Result {
    checkSurplus("GradientTape.stopRecording", arguments, 1);
    checkFunction("GradientTape.stopRecording", f);
    const layers = activeLayers();
    if (this.tape.isInRegion || layers.slice(0, Math.max(layers.indexOf(this.tape), 0)).some(({ stages }) => stages)) {
      throw new Error(
        "GradientTape.stopRecording: the tape sees a jit, loop, checkpoint or custom rule as one step, and cannot pause inside it; use stopGradient",
      );
    }
    return this.whilePaused(true, () => synchronous("GradientTape.stopRecording", f()));
  }

  /** The gradient of the sum of all the targets' elements, each weighted by `outputGradients` if given, by each source. */
  gradient<Targets, Sources, Unconnected extends "null" | "zero" = "null">(
    targets: Targets,
    sources: Sources,
    options: UnconnectedOptions<Unconnected> & { readonly outputGradients?: NoInfer<TreeLike<Targets>> } = {},
  ): Derivatives<Sources, Unconnected> {
    const name = "GradientTape.gradient";
    checkSurplus(name, arguments, 3);
    const { outputGradients, unconnected } = checkOptions(name, options, ["outputGradients", "unconnected"]);
    const finish = finisher(name, unconnected);
    const [outputs, outputTree, inputs, inputTree] = this.ends("gradient", targets, sources);
    const complex = outputs.find(isComplex);
    if (complex && outputGradients === undefined)
      throw new TypeError(
        `${name}: a ${showType(complex)} target is not real; take real or abs of it, or give outputGradients`,
      );
    const seeds =
      outputGradients === undefined
        ? outputs.map((output) => constantLike(output.type, 1))
        : matchDerivatives(name, "outputGradients", outputGradients, outputTree, typesOf(outputs));
    return inputTree.build(
      this.sweep(outputs, seeds, inputs).map((cotangent, i) => finish(cotangent, inputs[i])),
    ) as never;
  }

  /** The derivative of each target element by each source element: the targets' tree, with the sources' tree at each leaf. */
  jacobian<Targets, Sources, Unconnected extends "null" | "zero" = "null">(
    targets: Targets,
    sources: Sources,
    options: UnconnectedOptions<Unconnected> = {},
  ): MapLeaves<Targets, Derivatives<Sources, Unconnected>> {
    const name = "GradientTape.jacobian";
    checkSurplus(name, arguments, 3);
    const { unconnected } = checkOptions(name, options, ["unconnected"]);
    finisher(name, unconnected);
    const [outputs, outputTree, inputs, inputTree] = this.ends("jacobian", targets, sources);
    const rows = outputs.map((output, i) => {
      let isConnected: boolean[] = [];
      const [row] = reverseJacobian(name, [output], inputs, (seeds) => {
        const cotangents = this.sweep([output], seeds, inputs, i === outputs.length - 1);
        isConnected = cotangents.map((cotangent) => cotangent !== null);
        return cotangents;
      });
      return inputTree.build(row.map((block, j) => (isConnected[j] || unconnected === "zero" ? block : null)));
    });
    return outputTree.build(rows) as never;
  }

  private ends(method: string, targets: unknown, sources: unknown): [Tensor[], TreeStructure, Tensor[], TreeStructure] {
    const name = `GradientTape.${method}`;
    this.checkUsable(method);
    const [inputs] = flattenHandles(name, "sources", sources);
    const [outputs, outputTree] = flattenHandles(name, "targets", targets);
    checkQuestion(name, this.tape, [...outputs, ...inputs]);
    return [outputs, outputTree, ...flattenDifferentiable(name, "sources", sources)];
  }

  private sweep(
    outputs: readonly Tensor[],
    seeds: readonly (DenseDerivative | null)[],
    inputs: readonly Tensor[],
    isLast = true,
  ): Derivative[] {
    this.isSpent = isLast && !this.isPersistent;
    return this.tape.sweep(outputs, seeds, inputs, { consume: this.isSpent }) as Derivative[];
  }

  private whilePaused<Result>(isPaused: boolean, f: () => Result): Result {
    const before = this.tape.isPaused;
    this.tape.isPaused = isPaused;
    try {
      return f();
    } finally {
      this.tape.isPaused = before;
    }
  }

  private checkUsable(method: string): void {
    if (this.isSpent)
      throw new Error(
        `GradientTape.${method}: this tape has already given its gradient; make it with { persistent: true } to use it again`,
      );
  }
}

/**
 * Carries a tangent along with each value, for forward mode. It keeps no history, so its memory does not grow with the
 * computation. Accumulators nest by order of entry: `outer.jvp(inner.jvp(y))` is a second derivative, and the reverse
 * is `null`.
 * @group Tapes and accumulators
 * @example
 * ```ts
 * import { ForwardAccumulator, tensor } from "cotangent";
 *
 * const x = tensor([1, 2]);
 * const accumulator = new ForwardAccumulator(x, tensor([1, 0]));
 * const y = accumulator.record(() => x.square());
 * console.log(accumulator.jvp(y)); // Tensor float32[2] [2, 0]
 * ```
 */
export class ForwardAccumulator {
  private readonly accumulator = new Accumulator();

  /** `tangents` has the structure and shapes of `primals`, a tensor or a tree of them. */
  constructor(primals: unknown, tangents: unknown) {
    const name = "ForwardAccumulator";
    checkSurplus(name, arguments, 2);
    flattenHandles(name, "primals", primals);
    const [leaves, structure] = flattenDifferentiable(name, "primals", primals);
    if (new Set(leaves).size < leaves.length)
      throw new TypeError(`${name}: one tensor is among the primals twice; list it once, with the sum of its tangents`);
    for (const [i, tangent] of matchDerivatives(name, "tangents", tangents, structure, typesOf(leaves)).entries())
      if (tangent) this.accumulator.watch(leaves[i], owned(tangent));
  }

  /** Runs `f` with tangents being computed, and gives its result. */
  record<Result>(f: () => Result): Result {
    checkSurplus("ForwardAccumulator.record", arguments, 1);
    return recordWith("ForwardAccumulator.record", this.accumulator, f);
  }

  /** The tangent of a tensor, or of each in a tree. */
  jvp<Values, Unconnected extends "null" | "zero" = "null">(
    values: Values,
    options: UnconnectedOptions<Unconnected> = {},
  ): Derivatives<Values, Unconnected> {
    const name = "ForwardAccumulator.jvp";
    checkSurplus(name, arguments, 2);
    const { unconnected } = checkOptions(name, options, ["unconnected"]);
    const finish = finisher(name, unconnected);
    const [leaves, structure] = flattenHandles(name, "the argument", values);
    checkQuestion(name, this.accumulator, leaves);
    // Not a new handle: outer recorders know the tangent by this one, and may no longer be active.
    return structure.build(
      leaves.map((leaf) => plainTangent(this.accumulator.companionOf(leaf)) ?? finish(null, leaf)),
    ) as never;
  }
}
