/** Runs plans as native code, on the tensors' own arrays. */

import { aligned, bytesOf, planArena } from "../cpu/arena.js";
import type { AnyTask, Location } from "../cpu/control.js";
import { Linker, linkGeneric } from "../cpu/linker.js";
import { isGivenAsNumber, type MachineCode } from "../cpu/machine-code.js";
import type { HostMemory, HostTask, Task } from "../cpu/task.js";
import { tasksOf } from "../cpu/tasks.js";
import { ARRAYS, BYTES, type ElementArray } from "../dtype.js";
import { add, load } from "../ir/code.js";
import { type Plan, plansIn, type Slot } from "../plan.js";
import { checkAffordable, type Frame, giveFrame, resultArray, takeFrame } from "./memory.js";
import { Library, type Runtime } from "./runtime.js";
import { beforeAllocating } from "./young-garbage.js";

const INT_BYTES = 8;

/** The engine keeps so small an array among its objects, where it has no address. It is copied through the frame. */
const isSmall = (slot: Slot): boolean => bytesOf(slot) <= 64;

/**
 * A frame holds a table of the addresses of the large inputs and outputs, the arguments of the task that is being called, the
 * small inputs and outputs, and then the arena.
 */
interface FrameLayout {
  readonly entries: ReadonlyMap<Slot, number>;
  /** Counts ints. */
  readonly argumentsAt: number;
  offsetOf(slot: Slot): number;
}

const memoryAt = (runtime: Runtime, frame: Frame, { argumentsAt }: FrameLayout): HostMemory => ({
  read(index, { type, size }) {
    const array = new ARRAYS[type](size);
    runtime.copy(runtime.addressOf(array), frame.getInt(argumentsAt + index), array.byteLength);
    return array;
  },
  write(index, slot, values) {
    const array = new ARRAYS[slot.type](slot.size);
    array.set(values);
    runtime.copy(frame.getInt(argumentsAt + index), runtime.addressOf(array), array.byteLength);
  },
});

type Execute = (frame: Frame) => void;

/** Calls one size-independent module per task. */
function interpret(runtime: Runtime, name: string, tasks: readonly (Task | HostTask)[], layout: FrameLayout): Execute {
  const { entries, argumentsAt, offsetOf } = layout;
  const calls = tasks.map((task) => ({
    task,
    library: task.kind === "code" ? runtime.generic(task.key, (module) => linkGeneric(module, task)) : null,
    places: task.args.addresses.map(({ slot, byteOffset }) => {
      const entry = entries.get(slot) ?? -1;
      return { entry, offset: byteOffset + (entry < 0 ? offsetOf(slot) : 0) };
    }),
  }));
  return (frame) => {
    for (const { task, library, places } of calls) {
      let at = argumentsAt;
      for (const { entry, offset } of places)
        frame.setInt(at++, (entry < 0 ? frame.address : frame.getInt(entry)) + offset);
      for (const number of task.args.numbers) frame.setInt(at++, number);
      if (task.kind === "host") task.run(memoryAt(runtime, frame, layout));
      else {
        const args = frame.address + INT_BYTES * argumentsAt;
        runtime.runTask(runtime.entryOf(library as Library, name), args, task.parts, task.parallel);
      }
    }
  };
}

/** Makes one module of the whole plan. */
function link(runtime: Runtime, name: string, tasks: readonly AnyTask[], layout: FrameLayout): Execute {
  const { entries, argumentsAt, offsetOf } = layout;
  const locate = (slot: Slot): Location => {
    const entry = entries.get(slot);
    return (frame) => (entry === undefined ? add(frame, offsetOf(slot)) : load("int", frame, INT_BYTES * entry));
  };
  let hostTasks: readonly HostTask[] = [];
  const library = new Library("main", (module) => {
    ({ hostTasks } = new Linker(module, tasks, locate, (frame) => add(frame, INT_BYTES * argumentsAt)));
  });
  return (frame) =>
    runtime.runMain(
      runtime.entryOf(library, name),
      frame.address,
      hostTasks.length > 0 ? (index) => hostTasks[index].run(memoryAt(runtime, frame, layout)) : undefined,
    );
}

/** The most ints that a task takes, of these and those inside them. */
const mostArguments = (tasks: readonly AnyTask[]): number =>
  tasks.reduce(
    (most, task) =>
      Math.max(
        most,
        task.kind === "control" ? mostArguments(task.inner) : task.args.addresses.length + task.args.numbers.length,
      ),
    1,
  );

const callsBack = ({ steps }: Plan): boolean =>
  steps.some((step) => "operation" in step && ("run" in step.operation || plansIn(step.operation).some(callsBack)));

export function compileToNative(runtime: Runtime, plan: Plan, name: string, specialise: boolean): MachineCode {
  const tasks = tasksOf(plan, runtime.target);
  const external = [...plan.inputs, ...plan.outputs];
  const [small, large] = [true, false].map((wanted) => external.filter((slot) => isSmall(slot) === wanted));
  const entries = new Map(large.map((slot, i) => [slot, i]));
  const smallAt = aligned(INT_BYTES * (large.length + mostArguments(tasks)));
  const smallOffsets = new Map(small.map((slot, i) => [slot, smallAt + 64 * i]));
  const arena = planArena(tasks, external, []);
  const arenaAt = smallAt + 64 * small.length;
  const offsetOf = (slot: Slot): number => smallOffsets.get(slot) ?? arenaAt + (arena.offsets.get(slot) as number);
  const fixedBytes = arenaAt + arena.bytes;
  checkAffordable(
    name,
    large.reduce((bytes, slot) => bytes + bytesOf(slot), fixedBytes),
  );
  const layout = { entries, argumentsAt: large.length, offsetOf };
  const flat = tasks.filter((task) => task.kind !== "control");
  const execute =
    specialise || flat.length < tasks.length
      ? link(runtime, name, tasks, layout)
      : interpret(runtime, name, flat, layout);
  const callsUser = callsBack(plan);
  const [inputs, outputs] = [plan.inputs, plan.outputs].map((slots) =>
    slots.map((slot) => {
      const entry = entries.get(slot) ?? -1;
      return { slot, entry, start: entry < 0 ? offsetOf(slot) / BYTES[slot.type] : 0 };
    }),
  );

  /** A call reads its donated inputs while it writes its outputs, so their arrays serve the next call. */
  let donated: (ElementArray | undefined)[] = [];

  return {
    run(given, spare) {
      // The user's JavaScript could write to a borrowed array in the middle of a call, or detach it.
      const values = given.map((x) => (typeof x === "number" ? x : x.loan && callsUser ? x.array.slice() : x.array));
      let bytes = fixedBytes;
      for (const [i, { slot, entry }] of inputs.entries())
        if (entry >= 0 && typeof values[i] === "number") bytes += aligned(bytesOf(slot));
      const frame = takeFrame(runtime, name, bytes);
      frame.inputs = values;
      try {
        for (const [i, { slot, entry, start }] of inputs.entries()) {
          const value = values[i];
          if (entry < 0) {
            const view = frame.views[slot.type];
            for (let k = 0; k < slot.size; k++) view[start + k] = typeof value === "number" ? value : value[k];
          } else if (typeof value === "number") {
            bytes -= aligned(bytesOf(slot));
            frame.view(bytes, slot).fill(value);
            frame.setInt(entry, frame.address + bytes);
          } else frame.setInt(entry, runtime.addressOf(value));
        }
        beforeAllocating(outputs.reduce((total, { slot }, i) => total + (donated[i] ? 0 : bytesOf(slot)), 0));
        const results = outputs.map(({ slot, entry }, i): ElementArray | null => {
          if (entry < 0) return null;
          const array = donated[i] ?? resultArray(runtime, name, slot);
          frame.setInt(entry, runtime.addressOf(array));
          return array;
        });
        donated = [];
        execute(frame);
        if (spare) donated = outputs.map(({ slot, entry }) => (entry < 0 ? undefined : spare(slot)));
        return outputs.map(({ slot, start }, i) => {
          const view = frame.views[slot.type];
          return results[i] ?? (isGivenAsNumber(slot) ? view[start] : view.slice(start, start + slot.size));
        });
      } finally {
        giveFrame(frame);
      }
    },
  };
}
