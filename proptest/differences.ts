/** Finite differences that know their own error. */

/** Not a round number, so that the steps cannot all fall in phase with a periodic function. */
const RATIO = Math.PI;

/** The slope of each output along one line. */
export interface Slopes {
  readonly value: Float64Array;
  /** Covers truncation, rounding and any difference between the two one-sided slopes. Infinite if nothing was learnt. */
  readonly error: Float64Array;
  /** The part of the error that rounding alone explains. */
  readonly rounding: Float64Array;
  /** Whether the output had one value at all the steps that were used. */
  readonly isStill: Uint8Array;
}

export interface Line {
  at(step: number): Float64Array;
  /** The outputs at step 0. */
  readonly centre: Float64Array;
  /** The relative spacing of the numbers that the function computes with. */
  readonly epsilon: number;
  /** The outputs' measured rounding noise. */
  readonly noise: Float64Array | null;
  /** The size of the point, in steps of 1. Its rounding moves the outputs too. */
  readonly reach: number;
}

/** Falling steps from `first` to `last`, and at least the three that one estimate takes. */
export function ladder(first: number, last: number): number[] {
  const steps = [first, first / RATIO, first / RATIO ** 2];
  for (let step = first / RATIO ** 3; step > last; step /= RATIO) steps.push(step);
  return steps;
}

const eliminate = (coarse: number, fine: number, power: number): number =>
  fine + (fine - coarse) / (RATIO ** power - 1);

/**
 * One estimate from each three consecutive steps, by Richardson extrapolation. The odd part of the differences gives the
 * slope. The even part tends to half the jump in slope, so it shows a kink, where central differences converge to a
 * number that means nothing.
 */
export function* estimates({ at, centre, epsilon, noise, reach }: Line, steps: readonly number[]): Generator<Slopes> {
  const { length } = centre;
  const rungs: { step: number; above: Float64Array; below: Float64Array }[] = [];
  for (const step of steps) {
    if (rungs.push({ step, above: at(step), below: at(-step) }) < 3) continue;
    const [value, error, rounding] = [0, 1, 2].map(() => new Float64Array(length));
    const isStill = new Uint8Array(length);
    const [odd, even] = [new Float64Array(3), new Float64Array(3)];
    for (let i = 0; i < length; i++) {
      for (let k = 0; k < 3; k++) {
        const { step: h, above, below } = rungs[k];
        odd[k] = (above[i] - below[i]) / (2 * h);
        even[k] = (above[i] - centre[i] + (below[i] - centre[i])) / (2 * h);
      }
      const [coarse, fine] = [eliminate(odd[0], odd[1], 2), eliminate(odd[1], odd[2], 2)];
      const kink = eliminate(eliminate(even[0], even[1], 1), eliminate(even[1], even[2], 1), 3);
      value[i] = eliminate(coarse, fine, 4);
      const size = Math.max(Math.abs(rungs[2].above[i]), Math.abs(rungs[2].below[i]));
      const spread = epsilon * size + epsilon * reach * Math.abs(value[i]) + (noise?.[i] ?? 0) + 4 * Number.MIN_VALUE;
      rounding[i] = spread / step;
      const total = Math.abs(fine - coarse) + Math.abs(kink) + rounding[i];
      error[i] = Number.isNaN(total) ? Infinity : total;
      isStill[i] = +(odd[0] === 0 && even[0] === 0 && odd[2] === 0 && even[2] === 0);
    }
    rungs.shift();
    yield { value, error, rounding, isStill };
  }
}

/** For each output, the estimate with the least error. Stops once smaller steps could improve none. */
export function bestSlopes(line: Line, ladders: readonly (readonly number[])[]): Slopes {
  const goal = line.epsilon ** 0.5;
  let best: Slopes | undefined;
  for (const steps of ladders) {
    let previous: Float64Array | undefined;
    for (const next of estimates(line, steps)) {
      best ??= next;
      const { value, error, rounding, isStill } = best;
      let [isDone, isStuck] = [true, true];
      for (let i = 0; i < value.length; i++) {
        const isSettled = (): boolean => error[i] <= goal * Math.abs(value[i]) + 8 * rounding[i] && error[i] < Infinity;
        // Long steps across a bounded wiggle give a small slope with a small error, so a sharp estimate beats a vague one.
        const isSharper = error[i] > 0.01 * Math.abs(value[i]) && next.error[i] < 1e-4 * Math.abs(next.value[i]);
        if (!isSettled() && (next.error[i] < error[i] || isSharper))
          [value[i], error[i], rounding[i], isStill[i]] = [
            next.value[i],
            next.error[i],
            next.rounding[i],
            next.isStill[i],
          ];
        const isPastBest = next.rounding[i] > error[i] && error[i] < 1e-4 * Math.abs(value[i]);
        if (isSettled() || isPastBest || !Number.isFinite(line.centre[i])) continue;
        isDone = false;
        // On a kink the error is half the jump in slope, whatever the step.
        isStuck &&= previous !== undefined && Math.abs(next.error[i] / previous[i] - 1) < 1e-3;
      }
      if (isDone) return best;
      if (isStuck) break;
      previous = next.error.slice();
    }
  }
  return best as Slopes;
}
