/** Joins tensors to a back end: lowers a computation once, and runs it on any tensors of the same types and layouts. */

import type { Backend, DeviceBuffer, Elements, Executable } from "../kernels/device.js";
import { DTYPES, type ElementArray } from "../kernels/dtype.js";
import { type Layout, sizeOf } from "../kernels/layout.js";
import { isWhole, type Lazy, source } from "../kernels/lazy.js";
import { type Plan, type Slot, slotsRead } from "../kernels/plan.js";
import { schedule } from "../kernels/schedule.js";
import { checkSupported, isUncommitted } from "./placement.js";
import { type Lowering, type Planes, pack, slotOf, sourcePlanes } from "./planes.js";
import { denseElements, elementsOf, encodeFill, lasting } from "./storage.js";
import { Tensor } from "./tensor.js";
import type { ValueType } from "./type.js";

/** An output is a constant, or a view of an input or of a result of the plan. */
interface Output {
  readonly type: ValueType;
  readonly from: "literal" | "input" | "result";
  /** The constant, or the index. */
  readonly value: number;
  readonly layout: Layout | null;
}

export class Compiled {
  readonly plan: Plan;
  private executable: Executable | null = null;
  private readonly outputs: Output[];
  /** The inputs that the plan reads. No other is copied to the device. */
  private readonly used: number[];

  /**
   * @param examples Inputs like those that `run` will get. They are not kept.
   * @param specialise For a whole program: sizes are compiled in, and inputs are made dense, so only their types matter.
   */
  constructor(
    private readonly backend: Backend,
    private readonly name: string,
    examples: readonly Pick<Tensor, "type" | "storage" | "layout">[],
    types: readonly ValueType[],
    lower: (inputs: Planes[], lowering: Lowering) => readonly Planes[],
    private readonly specialise: boolean,
  ) {
    const slots: Slot[] = [];
    const inputs = examples.map(({ type, storage, layout }) => {
      const isFill = !specialise && typeof storage === "number";
      const slot = isFill
        ? slotOf({ shape: [], dtype: type.dtype })
        : layout && !specialise
          ? { type: (storage as DeviceBuffer).type, size: (storage as DeviceBuffer).size }
          : slotOf(type);
      slots.push(slot);
      return sourcePlanes(
        slot,
        type,
        specialise ? undefined : isFill ? { strides: type.shape.map(() => 0), offset: 0 } : (layout ?? undefined),
      );
    });
    const inputIndex = new Map(slots.map((slot, index) => [slot, index]));
    const results: Lazy[] = [];
    const lowering: Lowering = { backend, effects: [] };
    this.outputs = lower(inputs, lowering).map((planes, i): Output => {
      const type = types[i];
      const value = pack(planes);
      const { content, slot } = value.node;
      if (type.size === 0) return { type, from: "literal", value: 0, layout: null };
      if (content.kind === "literal" && DTYPES[type.dtype].plain && backend.usesHostMemory)
        return { type, from: "literal", value: content.value, layout: null };
      // A view may share a buffer as long as it cannot keep much more than itself alive.
      const isView =
        isWhole(value) ||
        (!specialise &&
          planes.length === 1 &&
          slot.size <= type.size &&
          content.kind !== "literal" &&
          content.kind !== "index");
      if (!isView) return { type, from: "result", value: results.push(value) - 1, layout: null };
      const layout = isWhole(value) ? null : { strides: value.strides, offset: value.offset };
      const index = inputIndex.get(slot);
      if (index !== undefined) return { type, from: "input", value: index, layout };
      return { type, from: "result", value: results.push({ ...source(slot), node: value.node }) - 1, layout };
    });
    const plan = schedule(slots, results, lowering.effects);
    const read = new Set(plan.steps.flatMap(slotsRead));
    this.used = slots.flatMap((slot, index) => (read.has(slot) ? [index] : []));
    this.plan = { ...plan, inputs: this.used.map((index) => slots[index]) };
  }

  /** @param donated Inputs to make unusable, so that outputs can take their memory. */
  run(inputs: readonly Tensor[], donated?: readonly Tensor[]): Tensor[] {
    const { name, specialise } = this;
    // First, since a back end refuses what is too large for it here, and making an input dense spends memory.
    if (this.plan.steps.length > 0) this.executable ??= this.backend.compile(this.plan, name, specialise);
    const elements = inputs.map((input) => (specialise ? denseElements(input, name) : elementsOf(input, name)));
    const outputs = this.outputs.map(({ type, from, value, layout }) =>
      from === "input" ? view(type, this.resident(inputs[value], elements[value]), layout) : null,
    );
    let results: Elements[] = [];
    if (this.executable) {
      const operands = this.used.map((index) => this.operand(inputs[index], elements[index]));
      const spare = donated
        ?.map(({ storage }) => storage)
        .filter((storage): storage is DeviceBuffer => (storage as DeviceBuffer).holders === 1);
      results = this.executable.run(operands, spare && [...new Set(spare)]);
      // A buffer that no tensor holds was made for this run alone.
      for (const operand of operands) if (typeof operand !== "number" && operand.holders === 0) operand.release();
      if (this.backend.usesHostMemory && elements.every(isUncommitted))
        for (const result of results) if (typeof result !== "number") result.isUncommitted = true;
    }
    // Only now, so that a call that fails loses nothing.
    if (donated)
      for (const input of donated) {
        const buffer = input.surrender("donated");
        if (buffer?.loan) buffer.release();
      }
    return this.outputs.map(
      ({ type, from, value, layout }, i) =>
        outputs[i] ?? view(type, from === "literal" ? value : results[value], layout),
    );
  }

  /** An input that is also an output must end up where the other outputs are. Bare numbers stay as they are. */
  private resident({ type }: Tensor, elements: Elements): Elements {
    const { backend } = this;
    if (backend.usesHostMemory || (typeof elements === "number" ? type.weak : elements.backend === backend))
      return lasting(elements);
    checkSupported(this.name, backend, type);
    const array =
      typeof elements === "number"
        ? encodeFill(type.dtype, elements, type.size)
        : (elements.array as ElementArray).slice();
    return backend.upload(array, DTYPES[type.dtype].element);
  }

  private operand({ dtype, shape }: Tensor, elements: Elements): Elements {
    if (typeof elements !== "number" || DTYPES[dtype].plain) return elements;
    return this.backend.upload(encodeFill(dtype, elements, this.specialise ? sizeOf(shape) : 1), DTYPES[dtype].element);
  }
}

function view(type: ValueType, elements: Elements, layout: Layout | null): Tensor {
  return new Tensor(type, elements, typeof elements === "number" ? null : layout);
}
