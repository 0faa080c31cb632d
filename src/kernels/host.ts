/** The CPU back end. Typed arrays own its tensors, and its plans run as WebAssembly, or as native code where that is turned on. */

import type { HostArray, MachineCode, Renderer } from "./cpu/machine-code.js";
import type { Backend, DeviceBuffer, Executable, Loan } from "./device.js";
import type { ElementArray, ElementType } from "./dtype.js";
import type { Plan, Slot } from "./plan.js";
import { compileToWasm } from "./wasm/executable.js";

export class HostBuffer implements DeviceBuffer, HostArray {
  holders = 0;
  isUncommitted = false;
  address = 0;
  epoch = 0;
  copies = 0;
  readonly loan?: Loan;

  constructor(
    readonly array: ElementArray,
    readonly type: ElementType,
  ) {}

  get backend(): Backend {
    return cpu;
  }

  get size(): number {
    return this.array.length;
  }

  async read(): Promise<ElementArray> {
    return this.array;
  }

  release(): void {}
}

export interface NativeRenderer {
  /** Depends on nothing but its arguments, so that a run's bits do not depend on what is cached. */
  takes(plan: Plan, specialise: boolean): boolean;
  readonly compile: Renderer;
}

let native: NativeRenderer | null = null;

export function setNativeRenderer(renderer: NativeRenderer | null): void {
  native = renderer;
}

export const runsNatively = (plan: Plan, specialise: boolean): boolean => native?.takes(plan, specialise) ?? false;

function takeDonated(donated: DeviceBuffer[], { type, size }: Slot): ElementArray | undefined {
  const index = donated.findIndex((buffer) => buffer.type === type && buffer.size === size && !buffer.loan);
  return donated.splice(index, index < 0 ? 0 : 1)[0]?.array;
}

function compile(plan: Plan, name: string, specialise: boolean): Executable {
  const render = (): MachineCode =>
    (native?.takes(plan, specialise) ? native.compile : compileToWasm)(plan, name, specialise);
  let [code, madeWith] = [render(), native];
  return {
    run(inputs, donated) {
      if (madeWith !== native) [code, madeWith] = [render(), native];
      return code
        .run(inputs as readonly (HostBuffer | number)[], donated && ((slot) => takeDonated(donated, slot)))
        .map((result, i) => (typeof result === "number" ? result : new HostBuffer(result, plan.outputs[i].type)));
    },
  };
}

export const cpu: Backend = {
  name: "cpu",
  hasFloat64: true,
  usesHostMemory: true,
  compile,
  upload: (array, type) => new HostBuffer(array, type),
};
