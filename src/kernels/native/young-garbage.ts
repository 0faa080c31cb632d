/**
 * Collects dead results while they are young. Left alone, Node 24 marks the whole heap for every 64 MB of typed arrays, which
 * takes a core from the kernels, and the next results land in memory that has left the caches.
 */

import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const BYTES_PER_COLLECTION = 2 ** 24;

type Collector = (options: { type: "minor" }) => void;

let collect: Collector | undefined;
let allocated = 0;

/** The flag is read when a context is made, so no other context gets the function. */
function collector(): Collector {
  if (runInNewContext("typeof gc") === "function") return runInNewContext("gc");
  setFlagsFromString("--expose-gc");
  const gc = runInNewContext("globalThis.gc");
  setFlagsFromString("--no-expose-gc");
  return gc ?? (() => {});
}

/** Call before allocating the results of a call, which would otherwise age. */
export function beforeAllocating(bytes: number): void {
  if (allocated >= BYTES_PER_COLLECTION) {
    collect ??= collector();
    collect({ type: "minor" });
    allocated = 0;
  }
  allocated += bytes;
}
