/** Builds modules, loads them, and calls them. Only the runtime's own C goes through koffi. */

import { availableParallelism } from "node:os";
import type * as koffi from "koffi";
import { BoundedCache } from "../cache.js";
import { defineBlock, scratchBytes } from "../cpu/block.js";
import type { Target } from "../ir/target.js";
import { MAX_THREADS } from "../wasm/heap.js";
import { compileScalar } from "../wasm/scalar.js";
import { threadCount } from "../wasm/threads.js";
import type { Compiler } from "./compiler.js";
import { type DiskCache, sha256 } from "./disk-cache.js";
import type { Koffi } from "./koffi.js";
import { runtimeSource } from "./runtime-source.js";
import { CModule } from "./source.js";

/** Each takes a few pages, and a few of the process's mappings. */
const MOST_LOADED = 256;

const processCount = (): number => Math.min(threadCount(), availableParallelism(), 8);

/** Modules so far, in this thread. */
export const counts = { compiled: 0, cacheHits: 0 };

/** Its `entry` is 0 once it is unloaded. */
interface Loaded {
  readonly handle: number;
  entry: number;
  usedAt: number;
}

/** A module's code, which is loaded again if it was unloaded to make room. */
export class Library {
  loaded: Loaded | undefined;

  constructor(
    readonly entryName: "main" | "task",
    readonly fill: (module: CModule) => void,
  ) {}
}

/** Native code must round as WebAssembly does, or a value computed again on the other would not equal itself. */
function wasmFuses(): boolean {
  const mulAdd = compileScalar((a, b, c) => a.mulAdd(b, c), ["f64", "f64", "f64"]);
  return mulAdd(1 + 2 ** -30, 1 - 2 ** -30, -1) !== 0;
}

export class Runtime {
  readonly target: Target;
  private readonly fuses = wasmFuses();
  private readonly identity: Buffer;
  private readonly functions: Record<string, ReturnType<koffi.LibraryHandle["func"]>>;
  private readonly generics = new BoundedCache<string, Library>(MOST_LOADED);
  private readonly loaded = new Map<string, Loaded>();
  private clock = 0;
  /** Calls that are waiting for a host task. Their code must stay. */
  private waiting = 0;

  constructor(
    private readonly koffi: Koffi,
    readonly compiler: Compiler,
    readonly cache: DiskCache,
  ) {
    this.target = compiler.processor.target;
    const module = new CModule(compiler.processor, this.fuses, false);
    for (const type of ["f32", "f64"] as const) for (const packs of [true, false]) defineBlock(module, type, packs);
    const services = runtimeSource(MAX_THREADS, scratchBytes(this.target));
    this.identity = sha256(compiler.identity, ...module.files(), services);
    const { loaded: library } = cache.open(
      this.identity.toString("hex"),
      (path) =>
        compiler.build(
          module.files(processCount()).map((file, i) => (i === 0 ? file + services : file)),
          path,
          true,
        ),
      (path) => koffi.load(path),
    );
    const host = koffi.pointer(koffi.proto("int", ["long"]));
    const longs = (count: number): string[] => Array(count).fill("long");
    this.functions = {
      open: library.func("open_module", "long", ["str"]),
      error: library.func("last_error", "str", []),
      find: library.func("find_function", "long", ["long", "str"]),
      close: library.func("close_module", "void", longs(1)),
      main: library.func("call_main", "void", longs(3)),
      mainWithHost: library.func("call_main_with_host", "void", [...longs(3), host]),
      task: library.func("call_task", "void", longs(4)),
      copy: library.func("copy_bytes", "void", longs(3)),
      advise: library.func("advise_huge_pages", "void", longs(2)),
    };
  }

  /** Holds for as long as the memory is neither collected nor detached. */
  addressOf(memory: ArrayBuffer | ArrayBufferView): number {
    return Number(this.koffi.address(memory));
  }

  adviseHugePages(address: number, bytes: number): void {
    this.functions.advise(address, bytes);
  }

  copy(to: number, from: number, bytes: number): void {
    this.functions.copy(to, from, bytes);
  }

  /** The library for all tasks with this key. */
  generic(key: string, fill: Library["fill"]): Library {
    return this.generics.get(key) ?? this.generics.set(key, new Library("task", fill));
  }

  /** Compiles or loads the library if need be. The address holds until another is loaded. */
  entryOf(library: Library, name: string): number {
    if (!library.loaded?.entry) {
      const module = new CModule(this.compiler.processor, this.fuses);
      library.fill(module);
      const key = sha256(this.identity, ...module.files()).toString("hex");
      library.loaded = this.loaded.get(key) ?? this.load(key, module, library.entryName, name);
    }
    library.loaded.usedAt = ++this.clock;
    return library.loaded.entry;
  }

  private load(key: string, module: CModule, entryName: string, name: string): Loaded {
    const { open, error, find } = this.functions;
    const load = (path: string): number => {
      const handle = open(path);
      if (handle === 0) throw new Error(`a module could not be loaded (${error()})`);
      return handle;
    };
    this.unloadBeyond(MOST_LOADED - 1);
    try {
      const { loaded: handle, wasCached } = this.cache.open(
        key,
        (path) => this.compiler.build(module.files(processCount()), path, false),
        load,
      );
      counts[wasCached ? "cacheHits" : "compiled"]++;
      const loaded = { handle, entry: find(handle, `run_${entryName}`), usedAt: 0 };
      this.loaded.set(key, loaded);
      return loaded;
    } catch (cause) {
      throw new Error(`${name}: ${(cause as Error).message}; useNative(false) goes back to WebAssembly`, { cause });
    }
  }

  /** Keeps this many modules, the most recently used. */
  unloadBeyond(count: number): void {
    if (this.loaded.size <= count || this.waiting > 0) return;
    for (const [key, loaded] of [...this.loaded].sort(([, a], [, b]) => b.usedAt - a.usedAt).slice(count)) {
      this.functions.close(loaded.handle);
      loaded.entry = 0;
      this.loaded.delete(key);
    }
  }

  /** @param host Runs the host task with an index. */
  runMain(entry: number, frame: number, host?: (index: number) => void): void {
    if (!host) {
      this.functions.main(entry, frame, threadCount());
      return;
    }
    const failures: unknown[] = [];
    this.waiting++;
    this.functions.mainWithHost(entry, frame, threadCount(), (index: number): number => {
      try {
        host(index);
        return 0;
      } catch (error) {
        return failures.push(error);
      }
    });
    this.waiting--;
    if (failures.length > 0) throw failures[0];
  }

  runTask(entry: number, args: number, parts: number, isParallel: boolean): void {
    this.functions.task(entry, args, parts, isParallel ? threadCount() : 1);
  }
}
