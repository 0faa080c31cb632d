/** Instantiates modules on the heap. */

import { BoundedCache } from "../cache.js";
import { linkGeneric } from "../cpu/linker.js";
import type { Task } from "../cpu/task.js";
import { WasmModule } from "./encoder.js";
import { exportsOf } from "./engine.js";
import { heap, isHeapShared } from "./heap.js";
import type { SharedModule, TaskRunner } from "./threads.js";

export interface Instance extends SharedModule {
  readonly main: (frame: number) => void;
}

interface Imports {
  parallel(task: number, frame: number, parts: number): void;
  host(task: number, addressTable: number): void;
}

const PART_BYTES = 4 * 1024 * 1024;

let instanceCount = 0;

export function moduleOnHeap(): WasmModule {
  const module = new WasmModule();
  module.importMemory(isHeapShared());
  return module;
}

export function instantiate(module: WasmModule, imports?: Imports): Instance {
  const array = module.encode();
  const env = { memory: heap().memory, ...imports };
  let exports: WebAssembly.Exports;
  try {
    exports = exportsOf(array, env);
  } catch (error) {
    // Chromium's main thread refuses more than 8 MiB at once.
    if (!(error instanceof RangeError) || array.length < PART_BYTES) throw error;
    const table = new WebAssembly.Table({ element: "anyfunc", initial: module.functionCount });
    exports = module.encodeInParts(PART_BYTES).map((part) => exportsOf(part, { ...env, table }))[0];
  }
  const bytes = { array, address: 0, epoch: 0, copies: 0 };
  return { id: ++instanceCount, bytes, task: exports.task as TaskRunner, main: exports.main as Instance["main"] };
}

const genericInstances = new BoundedCache<string, Instance>(1024);

/** The task's code for any sizes. */
export function genericInstance(task: Task): Instance {
  const cached = genericInstances.get(task.key);
  if (cached) return cached;
  const module = moduleOnHeap();
  linkGeneric(module, task);
  return genericInstances.set(task.key, instantiate(module));
}
