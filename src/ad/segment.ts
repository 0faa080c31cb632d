import type { AnyPrimitive } from "../core/primitive.js";
import type { Region } from "../core/stack.js";
import type { Tensor } from "../core/tensor.js";
import { isDifferentiable } from "../core/type.js";
import { Recording } from "../staging/recording.js";

/** What a tape or an accumulator has seen of a region. It holds the tensors that went in, and none that were made there. */
export class Segment extends Recording {
  /**
   * @param isTracked Whether the layer has a derivative for a tensor.
   * @param track Told of each tensor made here that has one too.
   */
  constructor(
    readonly region: Region,
    private readonly isTracked: (tensor: Tensor) => boolean,
    private readonly track: (tensor: Tensor) => void,
  ) {
    super();
  }

  override process(primitive: AnyPrimitive, inputs: readonly Tensor[], params: unknown): Tensor[] {
    const outputs = super.process(primitive, inputs, params);
    const carriesDerivative =
      primitive.differentiable !== false &&
      inputs.some((input, i) => this.isTracked(input) && !primitive.ignoresInput?.(i, params));
    if (carriesDerivative) for (const output of outputs) if (isDifferentiable(output)) this.track(output);
    return outputs;
  }

  /** Rules in a checkpoint, and the layer's own derivatives, know the array by one id. */
  protected override keepChanged(tensor: Tensor): Tensor {
    if (this.region.kind !== "checkpoint" && !this.isTracked(tensor)) return super.keepChanged(tensor);
    throw new Error(
      "borrow: the array was written to between two uses inside a checkpoint or a custom rule, which must be able to run again; copy each state with tensor(array)",
    );
  }
}
