/** Links tasks into modules: one for a whole compiled plan, or one for each kind of eager task. */

import { BoundedCache } from "../cache.js";
import type { Slot } from "../plan.js";
import { Assembler, type Callable, type Func, ints } from "./assembler.js";
import type { AnyTask, ControlContext, Location } from "./control.js";
import { heap } from "./heap.js";
import { add, type Code, type Int, i32 } from "./instructions.js";
import { defineTask, type HostTask, type Task } from "./task.js";
import type { SharedModule, TaskRunner } from "./threads.js";

/** Keeps functions small enough for the optimising compiler, however long the program is. */
const TASKS_PER_FUNCTION = 64;

export interface Module extends SharedModule {
  readonly main: (frame: number) => void;
}

interface Imports {
  parallel(task: number, frame: number, parts: number): void;
  host(task: number, addressTable: number): void;
}

let moduleCount = 0;

function instantiate(module: Assembler, imports?: Imports): Module {
  const array = module.encode();
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(array), {
    env: { memory: heap().memory, ...imports },
  });
  const bytes = { array, address: 0, epoch: 0, copies: 0 };
  return {
    id: ++moduleCount,
    bytes,
    task: exports.task as TaskRunner,
    main: exports.main as Module["main"],
  };
}

function exportTaskRunner(
  module: Assembler,
  runPart: (f: Func, task: Code, frame: Code, part: Int, thread: Code) => void,
): void {
  module.export("task", ints(5), [], (f) => {
    const [task, frame, from, to, thread] = f.params;
    f.for(from, to, 1, (part) => runPart(f, task, frame, part, thread));
  });
}

const genericModules = new BoundedCache<string, Module>(1024);

/** A module for any sizes. It reads the task's addresses, then its numbers, from the address that it is given as its frame. */
export function genericModule(task: Task): Module {
  const cached = genericModules.get(task.key);
  if (cached) return cached;
  const module = new Assembler();
  module.importMemory(heap().isShared);
  const { addresses, numbers } = task.args;
  exportTaskRunner(module, (f, _, frame, part, thread) => {
    const args = [...addresses, ...numbers].map((_, i) => i32.load(frame, 4 * i));
    f.emit(defineTask(module, task, false)(part, thread, ...args));
  });
  return genericModules.set(task.key, instantiate(module));
}

/** Compiles a list of tasks, with their sizes, into one `main` function. */
export class Linker {
  readonly hostTasks: HostTask[] = [];
  private readonly module = new Assembler();
  private readonly parallelTasks: Callable[] = [];
  private readonly callParallel: Callable;
  private readonly callHost: Callable;
  private functionCount = 0;

  /** @param hostTable Where a host task's addresses are written for JavaScript to read. */
  constructor(
    tasks: readonly AnyTask[],
    locate: (slot: Slot) => Location,
    private readonly hostTable: Location,
  ) {
    const { module } = this;
    module.importMemory(heap().isShared);
    this.callParallel = module.importFunction("parallel", ints(3));
    this.callHost = module.importFunction("host", ints(2));
    module.export("main", ints(1), [], (f) => this.emitTasks(f, tasks, locate));
    if (!this.usesThreads) return;
    const dispatch = module.define("dispatch", ints(4), [], (f) => {
      const [task, ...args] = f.params;
      f.switch(
        task,
        this.parallelTasks.map((call) => call(...args)),
      );
    });
    exportTaskRunner(module, (f, ...args) => f.emit(dispatch(...args)));
  }

  get usesThreads(): boolean {
    return this.parallelTasks.length > 0;
  }

  link(imports: Imports): Module {
    return instantiate(this.module, imports);
  }

  private anonymous(paramCount: number, build: (f: Func) => void): Callable {
    return this.module.define(`#${this.functionCount++}`, ints(paramCount), [], build);
  }

  /** The first parameter of `f` is the frame. */
  private emitTasks(f: Func, tasks: readonly AnyTask[], locate: (slot: Slot) => Location): void {
    const [frame] = f.params;
    if (tasks.length > TASKS_PER_FUNCTION) {
      for (let start = 0; start < tasks.length; start += TASKS_PER_FUNCTION) {
        f.emit(
          this.anonymous(1, (inner) => this.emitTasks(inner, tasks.slice(start, start + TASKS_PER_FUNCTION), locate))(
            frame,
          ),
        );
      }
      return;
    }
    for (const task of tasks) {
      const locations = task.args.addresses.map(
        ({ slot, byteOffset }): Location =>
          (at) =>
            add(locate(slot)(at), byteOffset),
      );
      if (task.kind === "code") this.emitCall(f, task, locations);
      else if (task.kind === "host") this.emitHostCall(f, task, locations);
      else task.emit(this.contextIn(f, locations));
    }
  }

  private contextIn(f: Func, locations: readonly Location[]): ControlContext {
    const [frame] = f.params;
    const call = (build: (inner: Func) => void): void => f.emit(this.anonymous(1, build)(frame));
    return {
      f,
      frame,
      locations,
      run: (body, locate) => call((inner) => this.emitTasks(inner, body, locate)),
      apart: (emit) => call((inner) => emit(this.contextIn(inner, locations))),
    };
  }

  private emitCall(f: Func, task: Task, locations: readonly Location[]): void {
    const callee = defineTask(this.module, task, !task.generic);
    const call = (frame: Code, part: Int, thread: Int): Code =>
      callee(part, thread, ...locations.map((location) => location(frame)), ...(task.generic ? task.args.numbers : []));
    const [frame] = f.params;
    if (!task.parallel) f.for(0, task.parts, 1, (part) => f.emit(call(frame, part, 0)));
    else {
      const index =
        this.parallelTasks.push(this.anonymous(3, (g) => g.emit(call(g.params[0], g.params[1], g.params[2])))) - 1;
      f.emit(this.callParallel(index, frame, task.parts));
    }
  }

  private emitHostCall(f: Func, task: HostTask, locations: readonly Location[]): void {
    const [frame] = f.params;
    const isNeeded =
      task.threshold === undefined ? 1 : i32.isZero(i32.ltUnsigned(i32.load(locations[0](frame)), task.threshold));
    f.if(isNeeded, () => {
      f.emit(locations.map((location, i) => i32.store(this.hostTable(frame), location(frame), 4 * i)));
      f.emit(this.callHost(this.hostTasks.push(task) - 1, this.hostTable(frame)));
    });
  }
}
