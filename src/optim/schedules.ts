/** Learning rates that depend on the step. They are made of tensor operations, so one compiled step serves a whole run. */

import { checkFunction, checkInteger, checkOptions, checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { clip } from "../library/pointwise.js";
import { add, div, floor, maximum, minimum, mul, sub } from "../primitives/arithmetic.js";
import { pow } from "../primitives/exponential.js";
import { less, where } from "../primitives/logic.js";
import { toFloat } from "../primitives/operands.js";
import { constantLike } from "../primitives/structural.js";
import { cos } from "../primitives/trigonometric.js";
import { checkNumbers } from "./checks.js";

/**
 * A value for each step, counted from 0.
 * @group Schedules
 */
export type Schedule = (step: Tensor | number) => Tensor;

const schedule =
  (name: string, at: (step: Tensor) => Tensor): Schedule =>
  (step, ...surplus: unknown[]) => {
    checkSurplus(name, surplus, 0);
    return at(toFloat(name, step));
  };

/**
 * The same value at every step, for use in {@link joinSchedules}.
 * @group Schedules
 */
export function constantSchedule(value: number): Schedule {
  checkSurplus("constantSchedule", arguments, 1);
  checkNumbers("constantSchedule", "a finite number", { value });
  return schedule("constantSchedule", (step) => mul(constantLike(step.type, 1), value));
}

/**
 * Options of {@link linearSchedule} and {@link polynomialSchedule}.
 * @group Schedules
 */
export interface TransitionOptions {
  /** The step until which the initial value is held. The default is 0. */
  readonly transitionBegin?: number;
}

function transition(
  name: string,
  initValue: number,
  endValue: number,
  power: number,
  transitionSteps: number,
  options: TransitionOptions,
): Schedule {
  const { transitionBegin = 0 } = checkOptions(name, options, ["transitionBegin"]);
  checkNumbers(name, "a finite number", { initValue, endValue });
  checkNumbers(name, "a number, 0 or more", { power, transitionSteps, transitionBegin });
  if (transitionSteps === 0) return constantSchedule(initValue);
  return schedule(name, (step) => {
    const left = clip(div(sub(transitionBegin + transitionSteps, step), transitionSteps), 0, 1);
    return add(mul(power === 1 ? left : pow(left, power), initValue - endValue), endValue);
  });
}

/**
 * A straight line from `initValue` to `endValue`, which is then held.
 * @example
 * ```ts
 * import { linearSchedule } from "cotangent/optim";
 *
 * console.log(linearSchedule(1, 0, 100)(25).item()); // 0.75
 * ```
 * @group Schedules
 */
export function linearSchedule(
  initValue: number,
  endValue: number,
  transitionSteps: number,
  options: TransitionOptions = {},
): Schedule {
  checkSurplus("linearSchedule", arguments, 4);
  return transition("linearSchedule", initValue, endValue, 1, transitionSteps, options);
}

/**
 * Like {@link linearSchedule}, with the fraction of steps that is left raised to `power`.
 * @group Schedules
 */
export function polynomialSchedule(
  initValue: number,
  endValue: number,
  power: number,
  transitionSteps: number,
  options: TransitionOptions = {},
): Schedule {
  checkSurplus("polynomialSchedule", arguments, 5);
  return transition("polynomialSchedule", initValue, endValue, power, transitionSteps, options);
}

function cosine(name: string, from: number, to: number, steps: number, exponent: number): Schedule {
  checkNumbers(name, "a number, 0 or more", { exponent });
  return schedule(name, (step) => {
    // A cosine that rounds below -1 would make a fractional power NaN.
    const left = maximum(mul(add(cos(mul(clip(step, 0, steps), Math.PI / steps)), 1), 0.5), 0);
    return add(mul(exponent === 1 ? left : pow(left, exponent), from - to), to);
  });
}

/**
 * Half a cosine wave from `initValue` down to `alpha * initValue` (0 by default), raised to `exponent` (1).
 * @example
 * ```ts
 * import { cosineDecaySchedule } from "cotangent/optim";
 *
 * console.log(cosineDecaySchedule(2, 100, { alpha: 0.5 })(50).item()); // 1.5
 * ```
 * @group Schedules
 */
export function cosineDecaySchedule(
  initValue: number,
  decaySteps: number,
  options: { readonly alpha?: number; readonly exponent?: number } = {},
): Schedule {
  const name = "cosineDecaySchedule";
  checkSurplus(name, arguments, 3);
  const { alpha = 0, exponent = 1 } = checkOptions(name, options, ["alpha", "exponent"]);
  checkNumbers(name, "a finite number", { initValue, alpha });
  checkNumbers(name, "a number above 0", { decaySteps });
  return cosine(name, initValue, alpha * initValue, decaySteps, exponent);
}

/**
 * A straight line from `initValue` to `peakValue`, then a cosine decay to `endValue` (0 by default). `decaySteps` is
 * the whole length, warm-up included.
 * @example
 * ```ts
 * import { warmupCosineDecaySchedule } from "cotangent/optim";
 *
 * const rate = warmupCosineDecaySchedule(0, 1, 10, 110);
 * console.log([0, 5, 10, 60, 110].map((step) => rate(step).item().toFixed(1)).join(" ")); // 0.0 0.5 1.0 0.5 0.0
 * ```
 * @group Schedules
 */
export function warmupCosineDecaySchedule(
  initValue: number,
  peakValue: number,
  warmupSteps: number,
  decaySteps: number,
  options: { readonly endValue?: number; readonly exponent?: number } = {},
): Schedule {
  const name = "warmupCosineDecaySchedule";
  checkSurplus(name, arguments, 5);
  const { endValue = 0, exponent = 1 } = checkOptions(name, options, ["endValue", "exponent"]);
  checkNumbers(name, "a finite number", { initValue, peakValue, endValue });
  checkNumbers(name, "a number, 0 or more", { warmupSteps, decaySteps });
  if (decaySteps <= warmupSteps)
    throw new RangeError(
      `${name}: decaySteps (${decaySteps}) includes the warm-up, so it must be more than warmupSteps (${warmupSteps})`,
    );
  return joinSchedules(
    [
      linearSchedule(initValue, peakValue, warmupSteps),
      cosine(name, peakValue, endValue, decaySteps - warmupSteps, exponent),
    ],
    [warmupSteps],
  );
}

/**
 * `initValue * decayRate ** (step / transitionSteps)`. With `staircase` the exponent is rounded down; `endValue` is a
 * bound that the value does not pass.
 * @example
 * ```ts
 * import { exponentialDecay } from "cotangent/optim";
 *
 * console.log(exponentialDecay(1, 10, 0.5, { staircase: true })(25).item()); // 0.25
 * ```
 * @group Schedules
 */
export function exponentialDecay(
  initValue: number,
  transitionSteps: number,
  decayRate: number,
  options: TransitionOptions & { readonly staircase?: boolean; readonly endValue?: number } = {},
): Schedule {
  const name = "exponentialDecay";
  checkSurplus(name, arguments, 4);
  const known = ["transitionBegin", "staircase", "endValue"] as const;
  const { transitionBegin = 0, staircase = false, endValue } = checkOptions(name, options, known);
  checkNumbers(name, "a finite number", { initValue, endValue: endValue ?? 0 });
  checkNumbers(name, "a number above 0", { transitionSteps, decayRate });
  checkNumbers(name, "a number, 0 or more", { transitionBegin });
  return schedule(name, (step) => {
    const periods = div(maximum(sub(step, transitionBegin), 0), transitionSteps);
    const value = mul(pow(decayRate, staircase ? floor(periods) : periods), initValue);
    return endValue === undefined ? value : (decayRate < 1 ? maximum : minimum)(value, endValue);
  });
}

/**
 * `initValue`, multiplied by each scale from its step on.
 * @example
 * ```ts
 * import { piecewiseConstantSchedule } from "cotangent/optim";
 *
 * console.log(piecewiseConstantSchedule(1, { 100: 0.5, 200: 0.5 })(200).item()); // 0.25
 * ```
 * @group Schedules
 */
export function piecewiseConstantSchedule(
  initValue: number,
  scalesByStep: Readonly<Record<number, number>> | ReadonlyMap<number, number> = {},
): Schedule {
  const name = "piecewiseConstantSchedule";
  checkSurplus(name, arguments, 2);
  checkNumbers(name, "a finite number", { initValue });
  if (typeof scalesByStep !== "object" || scalesByStep === null || Array.isArray(scalesByStep))
    throw new TypeError(`${name}: the scales are ${show(scalesByStep)}; give them by step, such as { 1000: 0.1 }`);
  const changes = [...(scalesByStep instanceof Map ? scalesByStep : Object.entries(scalesByStep))].map(
    ([step, scale]): [number, number] => {
      checkNumbers(name, "a number, 0 or more", { [`the scale at ${step}`]: scale });
      return [checkInteger(name, "a step", Number(step), 0), scale];
    },
  );
  const initial = constantSchedule(initValue);
  return schedule(name, (step) =>
    changes.reduce((value, [from, scale]) => where(less(step, from), value, mul(value, scale)), initial(step)),
  );
}

/**
 * One schedule after another. Each but the first starts at its boundary, and counts its steps from there.
 * @example
 * ```ts
 * import { constantSchedule, joinSchedules, linearSchedule } from "cotangent/optim";
 *
 * const rate = joinSchedules([constantSchedule(1), linearSchedule(1, 0, 100)], [900]);
 * console.log(rate(950).item()); // 0.5
 * ```
 * @group Schedules
 */
export function joinSchedules(schedules: readonly Schedule[], boundaries: readonly number[]): Schedule {
  const name = "joinSchedules";
  checkSurplus(name, arguments, 2);
  if (!Array.isArray(schedules) || !Array.isArray(boundaries) || schedules.length !== boundaries.length + 1)
    throw new RangeError(
      `${name}: got ${show(schedules)} and ${show(boundaries)}; give a list of schedules, and a list of the steps between them`,
    );
  for (const part of schedules) checkFunction(name, part);
  if (!boundaries.every((boundary, i) => typeof boundary === "number" && boundary >= (boundaries[i - 1] ?? 0)))
    throw new RangeError(`${name}: the boundaries are ${show(boundaries)}; give steps from 0 up, in rising order`);
  return schedule(name, (step) =>
    boundaries.reduce<Tensor>(
      (value, boundary, i) => where(less(step, boundary), value, schedules[i + 1](sub(step, boundary))),
      schedules[0](step),
    ),
  );
}
