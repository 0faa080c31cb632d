/** Runs plans in the WebAssembly heap. */

import { aligned, bytesOf, planArena } from "../cpu/arena.js";
import type { AnyTask, Location } from "../cpu/control.js";
import { Linker } from "../cpu/linker.js";
import { isGivenAsNumber, type MachineCode } from "../cpu/machine-code.js";
import type { HostMemory, HostTask, Task } from "../cpu/task.js";
import { tasksOf } from "../cpu/tasks.js";
import { BYTES } from "../dtype.js";
import { add, load } from "../ir/code.js";
import type { Plan, Slot } from "../plan.js";
import { WASM } from "./encoder.js";
import { checkFrame, heap, threadScratch } from "./heap.js";
import { genericInstance, type Instance, instantiate, moduleOnHeap } from "./module.js";
import { runParallel } from "./threads.js";

/** A frame holds a table of the inputs' addresses, then the arena, then the arguments of the task that is being called. */
interface FrameLayout {
  offsetOf(slot: Slot): number;
  readonly argumentsAt: number;
}

/** A plan made ready to run in a frame. */
interface Linked {
  /** The tasks whose arguments pass through the frame. */
  readonly callees: readonly (Task | HostTask)[];
  /** Modules whose bytes worker threads need. They are placed in the heap after the plan's inputs. */
  readonly shared: readonly Instance[];
  execute(frame: number, addresses: readonly number[]): void;
}

const memoryAt = (addresses: readonly number[]): HostMemory => ({
  read: (index, slot) => heap().read(addresses[index], slot),
  write: (index, slot, array) => heap().write(addresses[index], slot, { array }),
});

/** Calls one cached, size-independent module per task. */
function interpret(plan: Plan, tasks: readonly (Task | HostTask)[], { offsetOf, argumentsAt }: FrameLayout): Linked {
  const inputIndex = new Map(plan.inputs.map((slot, i) => [slot, i]));
  const shared: Instance[] = [];
  const calls = tasks.map((task) => {
    const module = task.kind === "code" ? genericInstance(task) : null;
    const places = task.args.addresses.map(({ slot, byteOffset }) => {
      const input = inputIndex.get(slot) ?? -1;
      return { input, offset: byteOffset + (input < 0 ? offsetOf(slot) : 0) };
    });
    if (module && (task as Task).parallel && !shared.includes(module)) shared.push(module);
    return {
      task,
      module: module as Instance,
      places,
      bytesIndex: plan.inputs.length + shared.indexOf(module as Instance),
    };
  });
  const execute = (frame: number, addresses: readonly number[]): void => {
    for (const { task, module, places, bytesIndex } of calls) {
      if (task.kind === "host") {
        task.run(memoryAt(places.map(({ input, offset }) => (input < 0 ? frame : addresses[input]) + offset)));
        continue;
      }
      const words = heap().views.i32;
      const args = frame + argumentsAt;
      let at = args / 4;
      for (const { input, offset } of places) words[at++] = (input < 0 ? frame : addresses[input]) + offset;
      for (const number of task.args.numbers) words[at++] = number;
      if (task.parallel) runParallel(module, addresses[bytesIndex], 0, args, task.parts);
      else module.task(0, args, 0, task.parts, threadScratch(0));
    }
  };
  return { callees: tasks, shared, execute };
}

/** Makes one module of the whole plan. */
function link(plan: Plan, tasks: readonly AnyTask[], { offsetOf, argumentsAt }: FrameLayout): Linked {
  const inputs = new Map(plan.inputs.map((slot, i): [Slot, Location] => [slot, (frame) => load("int", frame, 4 * i)]));
  const source = moduleOnHeap();
  const linker = new Linker(
    source,
    tasks,
    (slot) => inputs.get(slot) ?? ((frame) => add(frame, offsetOf(slot))),
    (frame) => add(frame, argumentsAt),
  );
  const { hostTasks } = linker;
  const module: Instance = instantiate(source, {
    parallel: (task, frame, parts) =>
      runParallel(module, heap().views.u32[(frame >>> 2) + plan.inputs.length], task, frame, parts),
    host(index, table) {
      const task = hostTasks[index];
      task.run(memoryAt(task.args.addresses.map((_, i) => heap().views.u32[(table >>> 2) + i])));
    },
  });
  const execute = (frame: number, addresses: readonly number[]): void => {
    const words = heap().views.u32;
    const start = frame / 4;
    for (let i = 0; i < addresses.length; i++) words[start + i] = addresses[i];
    module.main(frame);
  };
  return { callees: hostTasks, shared: linker.usesThreads ? [module] : [], execute };
}

export function compileToWasm(plan: Plan, name: string, specialise: boolean): MachineCode {
  const tasks = tasksOf(plan, WASM);
  const arena = planArena(tasks, plan.inputs, plan.outputs);
  const arenaAt = aligned(4 * (plan.inputs.length + 1));
  const offsetOf = (slot: Slot): number => arenaAt + (arena.offsets.get(slot) as number);
  const layout = { offsetOf, argumentsAt: arenaAt + arena.bytes };
  checkFrame(
    name,
    plan.inputs.reduce((bytes, slot) => bytes + bytesOf(slot), layout.argumentsAt),
  );
  const flat = tasks.filter((task) => task.kind !== "control");
  const { callees, shared, execute } =
    specialise || flat.length < tasks.length ? link(plan, tasks, layout) : interpret(plan, flat, layout);
  const modules = shared.map(({ bytes }) => bytes);
  const slots = [...plan.inputs, ...modules.map(({ array }): Slot => ({ type: "bool", size: array.length }))];
  const outputs = plan.outputs.map((slot) => ({ slot, offset: offsetOf(slot) }));
  const words = callees.reduce((most, { args }) => Math.max(most, args.addresses.length + args.numbers.length), 0);
  const frameBytes = layout.argumentsAt + aligned(4 * words);
  return {
    run(values, spare) {
      return heap().withFrame(
        name,
        frameBytes,
        slots,
        modules.length > 0 ? [...values, ...modules] : values,
        (frame, addresses) => {
          execute(frame, addresses);
          return outputs.map(({ slot, offset }) =>
            isGivenAsNumber(slot)
              ? heap().views[slot.type][(frame + offset) / BYTES[slot.type]]
              : heap().read(frame + offset, slot, spare?.(slot)),
          );
        },
      );
    },
  };
}
