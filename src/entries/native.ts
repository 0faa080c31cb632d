/**
 * Native code on Node, from the system's C compiler.
 * @module cotangent/native
 */

import "./index.js";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { checkOptions, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import { setNativeRenderer } from "../kernels/host.js";
import { repaysCompiling } from "../kernels/native/choice.js";
import { withCompiler } from "../kernels/native/compiler.js";
import { DiskCache } from "../kernels/native/disk-cache.js";
import { compileToNative } from "../kernels/native/executable.js";
import { loadKoffi } from "../kernels/native/koffi.js";
import { counts, Runtime } from "../kernels/native/runtime.js";

/**
 * Options of {@link useNative}.
 * @group Compilation
 */
export interface NativeOptions {
  /** The name or path of GCC or Clang, with no arguments. The default is the first of `cc`, `gcc` and `clang` that works. */
  readonly compiler?: string;
  /** Where compiled modules are kept. The default is `cotangent/native` in `$XDG_CACHE_HOME`, or else in `~/.cache`. */
  readonly cacheDirectory?: string;
  /** Whether to compile all work, however small. It is for tests. */
  readonly force?: boolean;
}

/**
 * The outcome of {@link nativeStatus}.
 * @group Compilation
 */
export interface NativeStatus {
  /** Whether {@link useNative} has turned it on. */
  readonly enabled: boolean;
  /** The compiler's name or path; null while it is off. */
  readonly compiler: string | null;
  /** The width of the vectors in use: 512 for AVX-512, 256 for AVX2, and 128 for NEON and for WebAssembly. */
  readonly vectorBits: number;
  /** The modules that have been compiled, since the process or worker began. */
  readonly compiled: number;
  /** The modules that have been loaded from the cache instead. */
  readonly cacheHits: number;
}

let runtime: Runtime | undefined;
let enabled = false;

function openCache(directory: string): DiskCache {
  try {
    return new DiskCache(resolve(directory));
  } catch (cause) {
    throw new Error(
      `useNative: the cache directory "${directory}" cannot be used: ${(cause as Error).message}; give another as cacheDirectory`,
      { cause },
    );
  }
}

function checkPath(option: string, value: unknown): void {
  if (value !== undefined && (typeof value !== "string" || value === ""))
    throw new TypeError(`useNative: ${option} is ${show(value)}; give a path as a string`);
}

/**
 * From now on, work on the CPU that is large enough to repay compiling runs as native code. `false` goes back to WebAssembly.
 * It needs GCC or Clang, and the package `koffi`. If it throws, nothing has changed.
 * @example
 * ```ts
 * import { explain, ones, type Tensor } from "cotangent";
 * import { useNative } from "cotangent/native";
 *
 * useNative();
 * console.log(explain((x: Tensor) => x.matmul(x), ones([512, 512])).runsOn); // native
 * ```
 * @group Compilation
 */
export function useNative(options: NativeOptions | boolean = {}): void {
  checkSurplus("useNative", arguments, 1);
  if (options === false) {
    setNativeRenderer(null);
    enabled = false;
    return;
  }
  const {
    compiler,
    cacheDirectory = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "cotangent", "native"),
    force = false,
  }: NativeOptions = options === true
    ? {}
    : checkOptions("useNative", options, ["compiler", "cacheDirectory", "force"]);
  checkPath("compiler", compiler);
  checkPath("cacheDirectory", cacheDirectory);
  if (typeof force !== "boolean") throw new TypeError(`useNative: force is ${show(force)}; give true or false`);
  if (process.platform === "win32") throw new Error("useNative: Windows is not supported; run Node under WSL");
  const [koffi, cache] = [loadKoffi("useNative"), openCache(cacheDirectory)];
  const chosen = withCompiler(compiler, (found) =>
    runtime?.compiler.identity === found.identity && runtime.cache.directory === cache.directory
      ? runtime
      : new Runtime(koffi, found, cache),
  );
  if (chosen !== runtime) runtime?.unloadBeyond(0);
  [runtime, enabled] = [chosen, true];
  setNativeRenderer({
    takes: force ? () => true : repaysCompiling,
    compile: (...args) => compileToNative(chosen, ...args),
  });
}

/**
 * Whether native code is on, and what it has compiled.
 * @example
 * ```ts
 * import { nativeStatus } from "cotangent/native";
 *
 * console.log(nativeStatus().enabled); // false
 * ```
 * @group Compilation
 */
export function nativeStatus(): NativeStatus {
  checkSurplus("nativeStatus", arguments, 0);
  const active = enabled ? runtime : undefined;
  return {
    enabled,
    compiler: active?.compiler.command ?? null,
    vectorBits: 8 * (active?.target.vectorBytes ?? 16),
    ...counts,
  };
}
