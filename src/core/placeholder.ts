import type { Device } from "../kernels/device.js";
import type { DType } from "../kernels/dtype.js";

/** What a tensor holds in place of values: as a tracer of `vmap` or of staging, or once its memory is gone. */
export abstract class Placeholder {
  /** What errors call the tensor, where its type alone would puzzle. */
  readonly description?: string;

  /** For a tracer: the layer of the stack outside which it means nothing, or null once that has ended. */
  get layer(): object | null | undefined {
    return undefined;
  }

  /** Why `operation` cannot have the values. */
  abstract unavailable(operation: string): Error;

  /** Where the values are, if that is known. */
  device(): Device | null {
    return null;
  }

  /** Whether it stands for a bare number that the integer dtype holds exactly. */
  fitsIn(_dtype: DType): boolean {
    return false;
  }

  /** The same, but never as an integer. */
  asVariable(): Placeholder {
    return this;
  }
}

export class Released extends Placeholder {
  constructor(private readonly how: "disposed" | "donated") {
    super();
  }

  override unavailable(operation: string): Error {
    const fix =
      this.how === "disposed"
        ? "dispose a tensor only after its last use"
        : "use the function's result, or drop donateArgnums";
    return new Error(`${operation}: this tensor was ${this.how}; ${fix}`);
  }
}

export function escaped(operation: string, transform: string): Error {
  return new Error(
    `${operation}: this tensor escaped from a function under ${transform}, and has no value outside it; return it from that function, or pass it as an argument to a custom rule that uses it`,
  );
}
