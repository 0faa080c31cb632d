import { MAX_THREADS } from "../kernels/wasm/heap.js";
import { requestThreads, threadCount } from "../kernels/wasm/threads.js";
import { checkSurplus } from "./checks.js";

/**
 * The number of threads that large CPU kernels use, the caller's included.
 * It is less than was set where the host allows less: 1 on a page that is not cross-origin isolated, or forbids `blob:` workers.
 * @group Compilation
 */
export function getThreads(): number {
  checkSurplus("getThreads", arguments, 0);
  return threadCount();
}

/**
 * Sets the number of threads, from 1 to 64. The default is the number of cores, within a container's quota, up to 16.
 * Results do not depend on it.
 * @group Compilation
 * @example
 * ```ts
 * import { getThreads, setThreads } from "cotangent";
 *
 * setThreads(1);
 * console.log(getThreads()); // 1
 * ```
 */
export function setThreads(count: number): void {
  checkSurplus("setThreads", arguments, 1);
  if (!Number.isInteger(count) || count < 1 || count > MAX_THREADS) {
    throw new RangeError(
      `setThreads: the count is ${typeof count === "number" ? count : `of type ${typeof count}`}; give a whole number from 1 to ${MAX_THREADS}`,
    );
  }
  requestThreads(count);
}
