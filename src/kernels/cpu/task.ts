/** A task is one function with its arguments: the unit that is called, cached and shared between threads. */

import { BYTES, type ElementArray } from "../dtype.js";
import { type Callable, type Func, ints, type Module } from "../ir/builder.js";
import type { Int } from "../ir/code.js";
import type { Slot } from "../plan.js";

interface Address {
  readonly slot: Slot;
  readonly byteOffset: number;
}

/** An argument, as the generated code will see it. */
export type Argument = (context: TaskContext) => Int;

export interface TaskContext {
  readonly f: Func;
  readonly addresses: readonly Int[];
  readonly numbers: readonly Int[];
  /** Which of the task's parts to run. */
  readonly part: Int;
  /** The address of `scratchBytes(target)` that no other thread uses. */
  readonly scratch: Int;
}

/** Collects a task's arguments. Code that reads all sizes through these serves every size. */
export class Arguments {
  readonly addresses: Address[] = [];
  readonly numbers: number[] = [];

  address(slot: Slot, elementOffset = 0): Argument {
    const index = this.addresses.push({ slot, byteOffset: elementOffset * BYTES[slot.type] }) - 1;
    return (context) => context.addresses[index];
  }

  /** An int. */
  number(value: number): Argument {
    const index = this.numbers.push(value) - 1;
    return (context) => context.numbers[index];
  }
}

export interface Task {
  readonly kind: "code";
  /** Equal for tasks that emit the same code. */
  readonly key: string;
  readonly args: Arguments;
  /** Parts are independent, and their number depends on shapes alone, so results do not depend on the thread count. */
  readonly parts: number;
  /** Whether there is enough work to wake other threads. */
  readonly parallel: boolean;
  /** Whether constant sizes would gain nothing, so that all calls in a module should share one function. */
  readonly generic?: boolean;
  /** Pairs of a read slot and a written one that may share memory, if this is the first's last use. */
  readonly overwrites?: readonly (readonly [Slot, Slot])[];
  emit(context: TaskContext): void;
}

/** The elements at a host task's addresses, by their index. */
export interface HostMemory {
  /** A copy. */
  read(index: number, slot: Slot): ElementArray;
  write(index: number, slot: Slot, array: ElementArray): void;
}

/** JavaScript, called on the main thread. */
export interface HostTask {
  readonly kind: "host";
  readonly args: Arguments;
  /** If given, compiled code makes the call only when the u32 at the first address is at least this. */
  readonly threshold?: number;
  run(memory: HostMemory): void;
}

/** The function for `task`, taking the part, the scratch memory, the addresses, and then the numbers unless they are baked in. */
export function defineTask(module: Module, task: Task, bake: boolean): Callable {
  const { addresses, numbers } = task.args;
  const name = bake ? `${task.key} ${task.parts > 1} ${numbers}` : task.key;
  return module.define(name, ints(2 + addresses.length + (bake ? 0 : numbers.length)), [], (f) => {
    const [part, scratch, ...rest] = f.params;
    task.emit({
      f,
      part: bake && task.parts === 1 ? 0 : part,
      scratch,
      addresses: rest.slice(0, addresses.length),
      numbers: bake ? numbers : rest.slice(addresses.length),
    });
  });
}
