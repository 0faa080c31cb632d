/** A search along one direction for a step that meets the strong Wolfe conditions. */

export interface Trial {
  /** The length of the step. */
  readonly t: number;
  readonly value: number;
  /** The derivative along the direction. */
  readonly slope: number;
}

const DECREASE = 1e-4;
const CURVATURE = 0.9;
const GROWTH = 4;
const MAX_TRIALS = 100;

/** A step between two others, at the minimum of the cubic through them if that is well inside. */
function between(low: Trial, high: Trial, noise: number): number {
  const width = high.t - low.t;
  if (!Number.isFinite(high.value + high.slope)) return low.t + (low.t === 0 ? 0.1 : 0.5) * width;
  const rise = high.value - low.value;
  const [a, b] = [low.slope * width, high.slope * width];
  const bend = a + b - 3 * rise;
  const root = Math.sqrt(bend * bend - a * b);
  // Values that differ only by rounding say nothing, but the slopes still do.
  const share = Math.abs(rise) <= noise ? a / (a - b) : 1 - (b + root - bend) / (b - a + 2 * root);
  return low.t + (share > 0 && share < 1 ? Math.min(0.9, Math.max(0.1, share)) : 0.5) * width;
}

/**
 * Brackets a step, then narrows the bracket. A step where the function is not finite counts as too long.
 * @param noise Values this close count as equal, so that the search can go on by slopes when rounding hides the descent.
 * @returns The best trial, which may be `origin`, and how the search ended.
 */
export function lineSearch<Point extends Trial>(
  at: (t: number) => Point,
  origin: Point,
  first: number,
  noise: number,
): [Point, "wolfe" | "unbounded" | "failed"] {
  let low = origin;
  let high: Point | null = null;
  for (let t = first, trials = 0; trials < MAX_TRIALS && t !== low.t && t !== high?.t; trials++) {
    const trial = at(t);
    if (trial.value === -Infinity) return [low, "unbounded"];
    const bound = Math.min(origin.value + DECREASE * t * origin.slope, low.value) + noise;
    if (!(trial.value <= bound) || !Number.isFinite(trial.slope)) high = trial;
    else if (Math.abs(trial.slope) <= -CURVATURE * origin.slope) return [trial, "wolfe"];
    else {
      if (trial.slope * (high ? high.t - low.t : 1) >= 0) high = low;
      low = trial;
    }
    t = high ? between(low, high, noise) : t * GROWTH;
  }
  return [low, high ? "failed" : "unbounded"];
}
