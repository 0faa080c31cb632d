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
}
