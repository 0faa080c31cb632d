/** What the CPU's renderers make of a plan. */

import type { Loan } from "../device.js";
import type { ElementArray } from "../dtype.js";
import type { Plan, Slot } from "../plan.js";

/** The elements of an input, and where the WebAssembly heap last cached them. The heap never refers back, so it keeps nothing alive. */
export interface HostArray {
  readonly array: ElementArray;
  readonly loan?: Loan;
  address: number;
  epoch: number;
  copies: number;
}

export interface MachineCode {
  /**
   * A number stands for an array that is full of it.
   * @param spare An array that nothing else needs after a call that succeeds, if there is one for this output.
   */
  run(
    inputs: readonly (HostArray | number)[],
    spare?: (output: Slot) => ElementArray | undefined,
  ): (ElementArray | number)[];
}

/** Has the arguments of `Backend.compile`. */
export type Renderer = (plan: Plan, name: string, specialise: boolean) => MachineCode;

export const isGivenAsNumber = ({ type, size }: Slot): boolean => size === 1 && type !== "u16";

export function tooLarge(name: string, bytes: number, limit: string, cause?: unknown): RangeError {
  const needed = (bytes / 2 ** 30).toFixed(1);
  return new RangeError(
    `${name}: needs ${needed} GiB of working memory, more than ${limit}. Use smaller batches, or checkpoint.`,
    { cause },
  );
}
