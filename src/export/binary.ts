/** A plan as one WebAssembly module, with a memory of its own: [ zeros | scratch | inputs | arena | arguments of a check ] */

import { aligned, bytesOf, planArena } from "../kernels/cpu/arena.js";
import { Linker } from "../kernels/cpu/linker.js";
import type { HostTask } from "../kernels/cpu/task.js";
import { tasksOf } from "../kernels/cpu/tasks.js";
import type { ElementArray } from "../kernels/dtype.js";
import { add } from "../kernels/ir/code.js";
import { type Plan, plansIn, type Slot } from "../kernels/plan.js";
import { joined, lengthOf } from "../kernels/runs.js";
import { WASM, WasmModule } from "../kernels/wasm/encoder.js";
import { checkFrame, PAGE, threadScratch } from "../kernels/wasm/heap.js";
import { encode, unsigned } from "../kernels/wasm/instructions.js";
import { Op, Section } from "../kernels/wasm/opcodes.js";

export const [SCRATCH, FRAME] = [threadScratch(0), threadScratch(1)];

export interface Binary {
  readonly pages: number;
  addressOf(slot: Slot): number;
  /** All that the module asks of JavaScript. */
  readonly checks: readonly HostTask[];
  /** The module, without data. */
  readonly code: Uint8Array;
}

function refuseJavaScript({ steps }: Plan): void {
  for (const step of steps) {
    if (!("operation" in step)) continue;
    const { operation } = step;
    if (operation.kind === "callback")
      throw new TypeError(
        "exportModule: debugCallback and debugPrint cannot be exported, as they call JavaScript; take them out",
      );
    if (operation.kind === "host")
      throw new TypeError(
        `exportModule: ${operation.name} cannot be exported, as it runs in JavaScript; write that step with tensor operations, or do it outside the function`,
      );
    plansIn(operation).forEach(refuseJavaScript);
  }
}

/** `code` with `data` to place in memory, by address. The data section is a module's last. */
export function withData(
  code: Uint8Array,
  data: readonly (readonly [number, ElementArray])[],
): Uint8Array<ArrayBuffer> {
  const segments = data.flatMap(([address, { buffer, byteOffset, byteLength }]) => {
    const head = [0];
    encode(head, address, false);
    return [unsigned([...head, Op.end], byteLength), new Uint8Array(buffer, byteOffset, byteLength)];
  });
  const section = [unsigned([], data.length), ...segments];
  return joined([code, unsigned([Section.data], lengthOf(section)), ...section]);
}

export function binaryOf(plan: Plan, relaxedSimd: boolean): Binary {
  refuseJavaScript(plan);
  const tasks = tasksOf(plan, WASM);
  const offsets = new Map<Slot, number>();
  let end = 0;
  for (const slot of plan.inputs) {
    offsets.set(slot, end);
    end += aligned(bytesOf(slot));
  }
  const arena = planArena(tasks, plan.inputs, plan.outputs);
  for (const [slot, offset] of arena.offsets) offsets.set(slot, end + offset);
  end += arena.bytes;
  checkFrame("exportModule", end, FRAME);

  const module = new WasmModule(relaxedSimd);
  module.importMemory(false);
  const { hostTasks } = new Linker(
    module,
    tasks,
    (slot) => (frame) => add(frame, offsets.get(slot) as number),
    (frame) => add(frame, end),
  );
  return {
    // The last page has the arguments of a check, and room for vector loads that pass the end of a buffer.
    pages: Math.ceil((FRAME + end) / PAGE) + 1,
    addressOf: (slot) => FRAME + (offsets.get(slot) ?? 0),
    checks: hostTasks,
    code: module.encode(),
  };
}
