/** A stable merge sort in which every element finds its own place: by counting in a short run, then by binary search. */

import { scalarTypeOf } from "../dtype.js";
import { sizeOf } from "../layout.js";
import type { Operand, Slot } from "../plan.js";
import { type Dispatch, Shader, type ShaderContext } from "./shader.js";
import { shaderType } from "./wgsl.js";

const FIRST_RUN = 32;

/** A u32 that orders as the stored `word` does, with both zeros equal and NaN last. */
function keyOf(shader: Shader, slot: Slot, position: string): string {
  const word = shader.let(shader.loadBits(slot, position));
  const type = shaderType(scalarTypeOf(slot.type));
  if (type !== "f32") return type === "i32" ? shader.let(`${word} ^ 0x80000000u`) : word;
  const size = shader.let(`${word} & 0x7fffffffu`);
  const signed = `select(0x80000000u + ${size}, 0x80000000u - ${size}, ${word} != ${size})`;
  return shader.let(`select(${signed}, 0xffffffffu, ${size} > 0x7f800000u)`);
}

/** Fills `order`, which is dense, with as many as it has room for of the indices that sort the last axis of the strided `values`. */
export function sortDispatches(context: ShaderContext, values: Operand, order: Slot, descending = false): Dispatch[] {
  const { shape, slot } = values;
  const size = sizeOf(shape);
  const length = shape[shape.length - 1];
  /** Where the pass that leaves sorted runs of this length puts them. */
  const runsOf = (run: number): { keys: Slot | null; indices: Slot } =>
    run >= length ? { keys: null, indices: order } : { keys: { type: "u32", size }, indices: { type: "i32", size } };
  let sorted = runsOf(FIRST_RUN);
  const place = (shader: Shader, position: string, key: string, index: string): void => {
    if (sorted.keys) {
      shader.store(sorted.indices, position, index);
      shader.store(sorted.keys, position, key);
      return;
    }
    const [row, rank] = shader.coordinates(position, [size / length, length]);
    const count = shader.number(order.size / (size / length));
    shader.nest(`if (${rank} < ${count})`, () => shader.store(order, `${row} * ${count} + ${rank}`, index));
  };

  const counter = new Shader(context, size);
  const dispatches = [
    counter.forEach(size, (index) => {
      const point = counter.coordinates(index, shape);
      const own = point[point.length - 1];
      const keyAt = (along: string): string =>
        counter.let(`${descending ? "~" : ""}${keyOf(counter, slot, counter.position(point.with(-1, along), values))}`);
      const key = keyAt(own);
      const start = counter.let(`${own} - ${own} % ${FIRST_RUN}u`);
      const position = counter.var(`${index} - ${own} + ${start}`);
      counter.for(start, `min(${start} + ${FIRST_RUN}u, ${counter.number(length)})`, "1u", (along) => {
        const other = keyAt(along);
        counter.emit(`${position} += u32((${other} < ${key}) | ((${other} == ${key}) & (${along} < ${own})));`);
      });
      place(counter, position, key, `i32(${own})`);
    }),
  ];

  for (let run = FIRST_RUN; run < length; run *= 2) {
    const [keys, indices] = [sorted.keys as Slot, sorted.indices];
    sorted = runsOf(2 * run);
    // Never specialised, so that all passes share one pipeline.
    const shader = new Shader(context);
    const merge = (index: string): void => {
      shader.emit(`let run = ${shader.number(run)};
let count = ${shader.number(length)};
let own = ${index} % count;
let row = ${index} - own;
let key = ${shader.load(keys, index)};
let isSecond = (own & run) != 0u;
let sibling = min((own ^ run) & ~(run - 1u), count);
var low = sibling;
var high = min(sibling + run, count);
while (low < high) {
  let middle = low + (high - low) / 2u;
  let other = ${shader.load(keys, "row + middle")};
  if ((other < key) | ((other == key) & isSecond)) { low = middle + 1u; } else { high = middle; }
}`);
      place(shader, "row + (own & ~run) + low - sibling", "key", shader.load(indices, index));
    };
    dispatches.push(shader.forEach(size, merge));
  }
  return dispatches;
}
