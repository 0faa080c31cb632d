import { scanFlat } from "../control/scan-primitive.js";
import { checkInteger, checkOptions, checkSurplus } from "../core/checks.js";
import { showType } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { type Shape, sameShape } from "../kernels/layout.js";
import { logSoftmax } from "../library/along-axis.js";
import { takeAlongAxis, toIndices } from "../library/indexing.js";
import { stack } from "../library/layout.js";
import { toReal } from "../library/pointwise.js";
import { logSumExp } from "../library/statistics.js";
import { logAddExp } from "../primitives/activations.js";
import { mul, sub } from "../primitives/arithmetic.js";
import { unless } from "../primitives/check.js";
import { add } from "../primitives/elementwise.js";
import { checkFits } from "../primitives/fits.js";
import { equal, greater, greaterEqual, less, logicalAnd, logicalOr, notEqual, where } from "../primitives/logic.js";
import { inFloat32 } from "../primitives/operands.js";
import { previous } from "../primitives/scans.js";
import { concatAlong } from "../primitives/slicing.js";
import { constantLike, ensureBroadcast, ensureShape, iota, moveAxis } from "../primitives/structural.js";

/**
 * Options of {@link ctc}.
 * @group Losses
 */
export interface CtcOptions {
  /** How many frames of each example count. The default is all. */
  readonly logitLengths?: TensorLike;
  /** How many labels of each example count. The default is all. */
  readonly labelLengths?: TensorLike;
  /** The class that stands for no label. The default is 0. */
  readonly blank?: number;
}

const name = "ctc";

/** With a last axis of 1. */
function lengthsOf(what: string, value: TensorLike | undefined, batch: Shape, most: number): Tensor {
  const lengths = ensureBroadcast(checkFits(name, what, toIndices(name, value ?? most), batch), batch);
  const isOutside = logicalOr(less(lengths, 0), greater(lengths, most));
  return ensureShape(unless(isOutside, lengths, `${name}: ${what} is out of range; give counts from 0 to ${most}`), [
    ...batch,
    1,
  ]);
}

/** Moves along the last axis, and brings in `first`. */
const shifted = (x: Tensor, first: number): Tensor => previous(x, { axis: x.ndim - 1, reverse: false }, first);

/**
 * The connectionist temporal classification loss of each example: minus the log-probability of its labels, summed over their
 * alignments with the frames. `logits` are `[..., frames, classes]`, and `labels` are `[..., length]`. Labels that cannot fit
 * in the frames have an infinite loss, and no gradient.
 * @group Losses
 * @example
 * ```ts
 * import { zeros } from "cotangent";
 * import { ctc } from "cotangent/nn";
 *
 * // Three of the four paths through two frames spell the label.
 * console.log(ctc(zeros([2, 2]), [1]).neg().exp().item().toFixed(2)); // 0.75
 * ```
 */
export function ctc(logits: TensorLike, labels: TensorLike, options: CtcOptions = {}): Tensor {
  checkSurplus(name, arguments, 3);
  const {
    logitLengths,
    labelLengths,
    blank = 0,
  } = checkOptions(name, options, ["logitLengths", "labelLengths", "blank"]);
  const [scores, given] = [toReal(name, logits), toIndices(name, labels)];
  const batch = scores.shape.slice(0, -2);
  if (scores.ndim < 2 || given.ndim === 0 || !sameShape(given.shape.slice(0, -1), batch))
    throw new RangeError(
      `${name}: the logits are ${showType(scores)} and the labels ${showType(given)}; give [..., frames, classes] and [..., length]`,
    );
  const [[frames, classes], length] = [scores.shape.slice(-2), given.shape[batch.length]];
  if (checkInteger(name, "blank", blank, 0) >= classes)
    throw new RangeError(`${name}: blank is ${blank}, which is out of range for ${classes} classes`);
  const [frameCounts, labelCounts] = [
    lengthsOf("logitLengths", logitLengths, batch, frames),
    lengthsOf("labelLengths", labelLengths, batch, length),
  ];

  // The states are the labels, each after a blank, and one more blank. States past an example's end lead nowhere.
  const isUsed = less(iota(given, [length], [1]), labelCounts);
  const isBad = logicalAnd(
    isUsed,
    logicalOr(equal(given, blank), logicalOr(less(given, 0), greaterEqual(given, classes))),
  );
  const used = unless(
    isBad,
    where(isUsed, given, blank),
    `${name}: a label is the blank, or is out of range for ${classes} classes; give labelLengths to leave out padding`,
  );
  const pairs = ensureShape(stack([constantLike(used, blank), used], -1), [...batch, 2 * length]);
  const states = concatAlong([pairs, constantLike(labelCounts, blank)], batch.length);
  const maySkip = notEqual(states, shifted(shifted(states, blank), blank));
  const position = iota(given, [2 * length + 1], [1]);

  return inFloat32(scores, (wide) => {
    const emitted = takeAlongAxis(logSoftmax(wide), ensureShape(states, states.shape.toSpliced(-1, 0, 1)));
    const start = ensureBroadcast(
      where(equal(position, 0), constantLike({ shape: [], dtype: wide.dtype }, 0), -Infinity),
      states.shape,
    );
    const step = ([before]: Tensor[], [frame, logP]: Tensor[]): Tensor[] => {
      const advanced = shifted(before, -Infinity);
      const arriving = logAddExp(logAddExp(before, advanced), where(maySkip, shifted(advanced, -Infinity), -Infinity));
      return [where(less(frame, frameCounts), add(arriving, logP), before)];
    };
    const xs = [iota(wide, [frames], [1]), moveAxis(emitted, batch.length, 0)];
    const [last] = scanFlat(step, [start], xs, { length: frames, reverse: false });
    const behind = sub(mul(labelCounts, 2), position);
    return sub(0, logSumExp(where(logicalOr(equal(behind, 0), equal(behind, 1)), last, -Infinity), -1));
  });
}
