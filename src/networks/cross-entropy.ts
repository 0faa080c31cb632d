import { checkAddedOptions, checkInteger, checkSurplus } from "../core/checks.js";
import { show, showShape, showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { sameShape } from "../kernels/layout.js";
import { take, toIndices } from "../library/indexing.js";
import { mul } from "../primitives/arithmetic.js";
import { add } from "../primitives/elementwise.js";
import { equal, where } from "../primitives/logic.js";
import { promote, toFloat, toTensor, toTensors } from "../primitives/operands.js";
import { softmaxCrossEntropy } from "../primitives/softmax.js";
import { castLike, ensureBroadcast, ensureShape, reshapeTo } from "../primitives/structural.js";

const name = "crossEntropy";

/**
 * Options of {@link crossEntropy}, with PyTorch's formulas.
 * @group Networks
 */
export interface CrossEntropyOptions {
  /** A label, such as -100, whose examples have the loss 0 and no gradient. */
  readonly ignoreIndex?: number;
  /** The share of each label that is spread evenly over all classes. The default is 0. */
  readonly labelSmoothing?: number;
  /** A factor for each class. */
  readonly weight?: TensorLike;
}

const lossOf = (scores: Tensor, labels: Tensor): Tensor => softmaxCrossEntropy.apply([scores, labels])[0];

/** Each loss keeps a last axis of 1. */
function lossesOf(
  scores: Tensor,
  labels: Tensor,
  { ignoreIndex, labelSmoothing: share = 0, weight }: CrossEntropyOptions,
): Tensor {
  const classes = scores.shape[scores.ndim - 1];
  const weights = castLike(toTensor(name, weight ?? 1, true), scores.type);
  if (weight !== undefined && !sameShape(weights.shape, [classes]))
    throw new RangeError(`${name}: weight is ${showShape(weights.shape)}; give one for each of the ${classes} classes`);
  if (typeof share !== "number" || !(share >= 0 && share <= 1))
    throw new RangeError(`${name}: labelSmoothing is ${show(share)}; give a number from 0 to 1`);
  const isDense = labels.dtype !== "int32";
  if (isDense && ignoreIndex !== undefined)
    throw new TypeError(`${name}: ignoreIndex needs labels that are indices; give those`);
  const isIgnored = ignoreIndex === undefined ? null : equal(labels, checkInteger(name, "ignoreIndex", ignoreIndex));
  const kept = isIgnored ? where(isIgnored, 0, labels) : labels;
  let losses = lossOf(scores, isDense && weight !== undefined ? mul(kept, weights) : kept);
  if (!isDense && weight !== undefined) losses = mul(losses, take(weights, kept));
  if (share > 0)
    losses = add(mul(losses, 1 - share), lossOf(scores, ensureBroadcast(mul(weights, share / classes), scores.shape)));
  return isIgnored ? where(isIgnored, 0, losses) : losses;
}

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
export function crossEntropy(
  logits: TensorLike,
  labels: TensorLike,
  options: CrossEntropyOptions | number = {},
): Tensor {
  checkSurplus(name, arguments, 3);
  const settings = checkAddedOptions<CrossEntropyOptions>(name, options, ["ignoreIndex", "labelSmoothing", "weight"]);
  const { weight } = settings;
  const scores = toFloat(
    name,
    Array.isArray(logits) && weight !== undefined ? toTensors(name, [logits, weight])[0] : logits,
  );
  const given = toTensor(name, labels);
  const shape = scores.shape.slice(0, -1);
  if (scores.ndim === 0 || scores.shape.at(-1) === 0)
    throw new RangeError(`${name}: the logits are ${showType(scores)}; they need a last axis of one or more classes`);
  const isDense = sameShape(given.shape, scores.shape);
  if (!isDense && !sameShape(given.shape, shape)) {
    throw new RangeError(
      `${name}: the labels are ${showType(given)}, but for logits ${showType(scores)} they must be indices ${showShape(shape)} or probabilities ${showShape(scores.shape)}`,
    );
  }
  const inputs = isDense
    ? promote(name, [Array.isArray(logits) ? logits : scores, Array.isArray(labels) ? labels : given], "float")
    : [scores, ensureShape(toIndices(name, labels), [...shape, 1])];
  return reshapeTo(lossesOf(inputs[0], inputs[1], settings), { shape });
}
