import { createRequire } from "node:module";
import type * as koffi from "koffi";

export type Koffi = typeof koffi;

/** It is an optional peer. */
export function loadKoffi(name: string): Koffi {
  try {
    return createRequire(import.meta.url)("koffi");
  } catch (cause) {
    const [reason] = (cause as Error).message.split("\n");
    throw new Error(`${name}: this needs the package "koffi"; run npm install koffi (${reason})`, { cause });
  }
}
