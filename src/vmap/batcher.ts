/** The layer behind `vmap`. A batched tensor stands for one example, and holds the whole batch with that axis first. */

import { checkRuleCount, missingRule } from "../ad/boundary.js";
import type { FlatFunction } from "../ad/tape.js";
import { escaped, Placeholder } from "../core/placeholder.js";
import { type AnyPrimitive, type BatchContext, outputTypes, type Scope } from "../core/primitive.js";
import { show, showType } from "../core/show.js";
import { apply, type Layer, withLayer } from "../core/stack.js";
import { Tensor } from "../core/tensor.js";
import { sameType, ValueType } from "../core/type.js";
import { ensureBroadcast } from "../primitives/structural.js";

class Batched extends Placeholder {
  constructor(
    readonly layer: Batcher,
    readonly whole: Tensor,
  ) {
    super();
  }

  override device(): Tensor["device"] {
    return this.whole.device;
  }

  override unavailable(operation: string): Error {
    if (this.layer.depth === 0) return escaped(operation, "vmap");
    return new Error(
      `${operation}: cannot read a value inside vmap, where it differs from example to example; use where, cond or whileLoop`,
    );
  }
}

export class Batcher implements Layer {
  readonly role = "batches";
  /** How many runs under this layer are in progress. */
  depth = 0;

  constructor(private readonly size: number) {}

  wrap(whole: Tensor, type = new ValueType(whole.shape.slice(1), whole.dtype, whole.type.weak)): Tensor {
    return new Tensor(type, new Batched(this, whole));
  }

  /** The whole batch, or null if `x` is the same for every example. */
  unwrap({ storage }: Tensor): Tensor | null {
    return storage instanceof Batched && storage.layer === this ? storage.whole : null;
  }

  stacked(x: Tensor): Tensor {
    return this.unwrap(x) ?? ensureBroadcast(x, [this.size, ...x.shape]);
  }

  run<T>(f: () => T): T {
    this.depth++;
    try {
      return withLayer(this, f);
    } finally {
      this.depth--;
    }
  }

  process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const wholes = inputs.map((input) => this.unwrap(input));
    if (wholes.every((whole) => whole === null)) return apply(primitive, inputs, params);
    const { name, batch } = primitive;
    if (!batch) throw missingRule(name, "batch");
    const types = outputTypes(primitive, inputs, params);
    const constant = new Set<Tensor>();
    const context: BatchContext = {
      size: this.size,
      batched: wholes.map((whole) => whole !== null),
      unbatched(output) {
        constant.add(output);
        return output;
      },
      reenter: (batched) => this.scope(batched),
    };
    const outputs = batch(
      wholes.map((whole, i) => whole ?? inputs[i]),
      params,
      context,
    );
    checkRuleCount(name, "batch", outputs, types.length);
    return outputs.map((output, i) => {
      if (constant.has(output)) return output;
      const expected = { shape: [this.size, ...types[i].shape], dtype: types[i].dtype };
      if (output instanceof Tensor && sameType(output, expected)) return this.wrap(output, types[i]);
      throw new TypeError(
        `${name}: its batch rule gave ${show(output)} for output ${i}; give ${showType(expected)}, with the batch axis first`,
      );
    });
  }

  private scope(batched: readonly (readonly boolean[] | true)[]): Scope {
    return (lists, f) => {
      const wrapped = lists.map((list, i) => {
        const marks = batched[i];
        return list.map((x, j) => (x && (marks === true || marks[j]) ? this.wrap(x) : x));
      });
      return this.run(() => f(wrapped)).map((result) => result && this.stacked(result));
    };
  }
}

/**
 * `f` over the first axis of the batched inputs.
 * @param forced Outputs to give the batch axis even if they do not vary. The default is all.
 */
export function mapFlat(
  f: FlatFunction,
  inputs: readonly Tensor[],
  { batched, size }: Pick<BatchContext, "batched" | "size">,
  forced?: readonly boolean[],
): Tensor[] {
  const layer = new Batcher(size);
  const outputs = layer.run(() => f(inputs.map((input, i) => (batched[i] ? layer.wrap(input) : input))));
  return outputs.map((output, i) => (forced?.[i] === false ? output : layer.stacked(output)));
}
