/** The parts of errors that all formats share. */

import { show, showShape } from "../core/show.js";
import type { Shape } from "../kernels/layout.js";

export function sizeMismatch(name: string, what: string, needed: number, found: number): Error {
  const cause = found < needed ? "truncated" : "inconsistent";
  return new RangeError(
    `${name}: the file is ${cause}: ${what} should take ${needed} bytes, but there are ${found}; copy or write it again`,
  );
}

export const showStored = (code: string, shape: Shape): string => `the values of ${code}${showShape(shape)}`;

/** How a file starts, so that an error shows what it is instead: a web page, say, or a Git LFS pointer. */
export function showStart(bytes: Uint8Array): string {
  return bytes.length > 0 ? `it starts with ${show(String.fromCharCode(...bytes.subarray(0, 24)))}` : "it is empty";
}

/** The start of an error about one tensor of a file. */
export const within = (name: string, key: string): string => `${name}: ${JSON.stringify(key.slice(0, 200))}`;
