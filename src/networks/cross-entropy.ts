import { checkSurplus } from "../core/checks.js";
import { showShape, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { sameShape } from "../kernels/layout.js";
import { toIndices } from "../library/indexing.js";
import { promote, toFloat, toTensor } from "../primitives/operands.js";
import { softmaxCrossEntropy } from "../primitives/softmax.js";
import { ensureShape, reshapeTo } from "../primitives/structural.js";

/**
 * The softmax cross-entropy of each example, with the classes on the last axis of `logits`. `labels` are class
 * indices, without that axis, or probabilities, with it.
 * @group Networks
 * @example
 * ```ts
 * import { crossEntropy, tensor } from "cotangent";
 *
 * const logits = tensor([[0, 0], [100, 0]]);
 * console.log(crossEntropy(logits, [0, 1])); // Tensor float32[2] [0.6931472, 100]
 * console.log(crossEntropy(logits, [[1, 0], [0.5, 0.5]])); // Tensor float32[2] [0.6931472, 50]
 * ```
 */
export function crossEntropy(logits: TensorLike, labels: TensorLike): Tensor {
  checkSurplus("crossEntropy", arguments, 2);
  const scores = toFloat("crossEntropy", logits);
  const given = toTensor("crossEntropy", labels);
  const shape = scores.shape.slice(0, -1);
  if (scores.ndim === 0 || scores.shape.at(-1) === 0)
    throw new RangeError(
      `crossEntropy: the logits are ${showType(scores)}; they need a last axis of one or more classes`,
    );
  const isDense = sameShape(given.shape, scores.shape);
  if (!isDense && !sameShape(given.shape, shape)) {
    throw new RangeError(
      `crossEntropy: the labels are ${showType(given)}, but for logits ${showType(scores)} they must be indices ${showShape(shape)} or probabilities ${showShape(scores.shape)}`,
    );
  }
  const inputs = isDense
    ? promote(
        "crossEntropy",
        [Array.isArray(logits) ? logits : scores, Array.isArray(labels) ? labels : given],
        "float",
      )
    : [scores, ensureShape(toIndices("crossEntropy", labels), [...shape, 1])];
  return reshapeTo(softmaxCrossEntropy.apply(inputs)[0], { shape });
}
