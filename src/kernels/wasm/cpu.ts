/** The CPU back end: runs plans in the WebAssembly heap, on tensors that typed arrays own. */

import type { Backend, DeviceBuffer, Elements, Executable } from "../device.js";
import { BYTES, type ElementArray, type ElementType } from "../dtype.js";
import type { Plan, Slot } from "../plan.js";
import { aligned, planArena } from "./arena.js";
import type { Location } from "./control.js";
import { type Cacheable, heap } from "./heap.js";
import { add, i32 } from "./instructions.js";
import { genericModule, Linker, type Module } from "./module.js";
import type { HostTask, Task } from "./task.js";
import { tasksOf } from "./tasks.js";
import { runParallel } from "./threads.js";

/** The start of every frame holds a task's arguments. */
const ARGUMENT_BYTES = 4096;

export class HostBuffer implements DeviceBuffer, Cacheable {
  holders = 0;
  follows = false;
  address = 0;
  epoch = 0;
  copies = 0;

  constructor(
    readonly array: ElementArray,
    readonly type: ElementType,
  ) {}

  get backend(): Backend {
    return cpu;
  }

  get size(): number {
    return this.array.length;
  }

  async read(): Promise<ElementArray> {
    return this.array;
  }

  release(): void {}
}

/** A plan made ready to run in a frame. */
interface Linked {
  /** Modules whose bytes worker threads need. They are placed in the heap after the plan's inputs. */
  readonly shared: readonly Module[];
  execute(frame: number, addresses: readonly number[]): void;
}

/** Calls one cached, size-independent module per task. */
function interpret(plan: Plan, tasks: readonly (Task | HostTask)[], offsetOf: (slot: Slot) => number): Linked {
  const inputIndex = new Map(plan.inputs.map((slot, i) => [slot, i]));
  const shared: Module[] = [];
  const calls = tasks.map((task) => {
    const module = task.kind === "code" ? genericModule(task) : null;
    const places = task.args.addresses.map(({ slot, byteOffset }) => {
      const input = inputIndex.get(slot) ?? -1;
      return { input, offset: byteOffset + (input < 0 ? offsetOf(slot) : 0) };
    });
    if (module && (task as Task).parallel && !shared.includes(module)) shared.push(module);
    return {
      task,
      module: module as Module,
      places,
      bytesIndex: plan.inputs.length + shared.indexOf(module as Module),
    };
  });
  const execute = (frame: number, addresses: readonly number[]): void => {
    for (const { task, module, places, bytesIndex } of calls) {
      if (task.kind === "host") {
        task.run(places.map(({ input, offset }) => (input < 0 ? frame : addresses[input]) + offset));
        continue;
      }
      const words = heap().views.i32;
      let at = frame / 4;
      for (const { input, offset } of places) words[at++] = (input < 0 ? frame : addresses[input]) + offset;
      for (const number of task.args.numbers) words[at++] = number;
      if (task.parallel) runParallel(module, addresses[bytesIndex], 0, frame, task.parts);
      else module.task(0, frame, 0, task.parts, 0);
    }
  };
  return { shared, execute };
}

/** Makes one module of the whole plan. It finds its inputs through a table of addresses at `tableAt` in the frame. */
function link(
  plan: Plan,
  tasks: ReturnType<typeof tasksOf>,
  offsetOf: (slot: Slot) => number,
  tableAt: number,
): Linked {
  const inputs = new Map(
    plan.inputs.map((slot, i): [Slot, Location] => [slot, (frame) => i32.load(frame, tableAt + 4 * i)]),
  );
  const linker = new Linker(
    tasks,
    (slot) => inputs.get(slot) ?? ((frame) => add(frame, offsetOf(slot))),
    (frame) => frame,
  );
  const { hostTasks } = linker;
  const bytesEntry = tableAt / 4 + plan.inputs.length;
  const module: Module = linker.link({
    parallel: (task, frame, parts) =>
      runParallel(module, heap().views.u32[(frame >>> 2) + bytesEntry], task, frame, parts),
    host(index, table) {
      const task = hostTasks[index];
      task.run(task.args.addresses.map((_, i) => heap().views.u32[(table >>> 2) + i]));
    },
  });
  const execute = (frame: number, addresses: readonly number[]): void => {
    const words = heap().views.u32;
    const start = (frame + tableAt) / 4;
    for (let i = 0; i < addresses.length; i++) words[start + i] = addresses[i];
    module.main(frame);
  };
  return { shared: linker.usesThreads ? [module] : [], execute };
}

function takeDonated(donated: DeviceBuffer[] | undefined, { type, size }: Slot): ElementArray | undefined {
  const index = donated?.findIndex((buffer) => buffer.type === type && buffer.size === size) ?? -1;
  return donated && index >= 0 ? (donated.splice(index, 1)[0] as HostBuffer).array : undefined;
}

function compile(plan: Plan, name: string, specialise: boolean): Executable {
  const tasks = tasksOf(plan);
  const arena = planArena(tasks, plan.inputs, plan.outputs);
  const arenaAt = ARGUMENT_BYTES + aligned(4 * (plan.inputs.length + 1));
  const offsetOf = (slot: Slot): number => arenaAt + (arena.offsets.get(slot) as number);
  const flat = tasks.filter((task) => task.kind !== "control");
  const { shared, execute } =
    specialise || flat.length < tasks.length
      ? link(plan, tasks, offsetOf, ARGUMENT_BYTES)
      : interpret(plan, flat, offsetOf);
  const slots = [...plan.inputs, ...shared.map(({ byteLength }): Slot => ({ type: "bool", size: byteLength }))];
  const modules = shared.map(({ bytes }) => bytes);
  const outputs = plan.outputs.map((slot) => ({ slot, offset: offsetOf(slot) }));
  const frameBytes = arenaAt + arena.bytes;
  return {
    run(inputs, donated) {
      const values = inputs as readonly (HostBuffer | number)[];
      return heap().withFrame(
        name,
        frameBytes,
        slots,
        modules.length > 0 ? [...values, ...modules] : values,
        (frame, addresses) => {
          execute(frame, addresses);
          return outputs.map(({ slot, offset }): Elements => {
            const { type, size } = slot;
            if (size === 1 && type !== "u16") return heap().views[type][(frame + offset) / BYTES[type]];
            return new HostBuffer(heap().read(frame + offset, slot, takeDonated(donated, slot)), type);
          });
        },
      );
    },
  };
}

export const cpu: Backend = { name: "cpu", compile, upload: (array, type) => new HostBuffer(array, type) };
