/**
 * Compares the first derivatives of one function at one point with finite differences. A disagreement is narrowed to one
 * input element and one output element, and counts only if rounding, the choice of steps and kinks cannot explain it.
 */

import { range } from "../src/kernels/layout.js";
import { bestSlopes, estimates, type Line, ladder, type Slopes } from "./differences.js";
import { roundingNoise } from "./rounding.js";
import type { Random } from "./samples.js";
import { type Mode, randomWeights, type Subject } from "./subject.js";

/** A difference must be this many times its estimated error. */
const SAFETY = 4;
/** Up to this many input elements each get a probe of their own, at first order. */
const MAX_SINGLES = 64;
/** How many elements stand for a tensor that cannot be judged whole. */
const DELEGATES = 4;
/** Bounds the search for the element behind a disagreement that may turn out to be noise. */
const MAX_NARROWINGS = 96;
/** How many random directions test for a derivative. At a tie, all of them would have to favour one side to hide it. */
const SPANNING = 12;
/** Rules overflow a little before the derivative itself does. */
const NEAR_OVERFLOW = 1e300;

export interface Settings {
  readonly modes: readonly Mode[];
  readonly tolerance: number;
  readonly epsilon: number;
  readonly random: Random;
}

/** A derivative that is wrong. */
export interface Mismatch {
  readonly subject: Subject;
  /** "adjoint" if the two modes contradict each other: `analytic` is then from reverse mode, and `numeric` from forward. */
  readonly mode: Mode | "adjoint";
  readonly input: number;
  /** Null if only a sum over several outputs shows it. */
  readonly output: number | null;
  /** The tangent or cotangent that shows it, which is 1 where that does. */
  readonly seed: number;
  readonly analytic: number;
  readonly numeric: number;
  readonly error: number;
}

/** A wrong derivative, or the share of the input elements whose derivatives were found right. */
type Verdict = Mismatch | number;

/** Zero weights leave out their terms, even those that are not finite. */
const dot = (weights: Float64Array, values: Float64Array): number =>
  weights.reduce((total, weight, i) => (weight === 0 ? total : total + weight * values[i]), 0);
const magnitudes = (values: Float64Array): Float64Array => values.map(Math.abs);
const supportOf = (vector: Float64Array): number[] => range(vector.length).filter((i) => vector[i] !== 0);

function restricted(vector: Float64Array, coordinates: readonly number[]): Float64Array {
  const result = new Float64Array(vector.length);
  for (const i of coordinates) result[i] = vector[i];
  return result;
}

function halves(vector: Float64Array): Float64Array[] {
  const support = supportOf(vector);
  const half = support.length >> 1;
  return half === 0 ? [] : [support.slice(0, half), support.slice(half)].map((part) => restricted(vector, part));
}

const unit = (vector: Float64Array): Float64Array => vector.map((weight) => +(weight !== 0));

export class Judge {
  /** Random, in proportion to the point, and zero where that is not finite. */
  private readonly direction: Float64Array;
  /** Random, and zero for outputs that are not finite. */
  private readonly weights: Float64Array;
  private readonly tolerance: number;
  /** The relative error up to which a slope says something. */
  private readonly resolution: number;
  private gradient: Float64Array | undefined;
  private noise: Float64Array | null = null;
  private spanning: (readonly [direction: Float64Array, slopes: Slopes])[] | undefined;
  private narrowings = 0;

  constructor(
    private readonly subject: Subject,
    private readonly settings: Settings,
  ) {
    const { epsilon, random, tolerance } = settings;
    this.direction = this.randomDirection();
    this.weights = randomWeights(subject.value.length, random).map((weight, i) =>
      Number.isFinite(subject.value[i]) ? weight : 0,
    );
    this.tolerance = Math.max(tolerance, 16 * epsilon);
    this.resolution = Math.max(1e-4, 4 * epsilon ** 0.5);
  }

  run(): Verdict {
    const { inputs, point, modes } = this.subject;
    const all = supportOf(this.direction);
    if (all.length === 0) return point.length === 0 ? 1 : 0;
    const isSmall = modes.length === 0 && all.length <= MAX_SINGLES;
    const groups = isSmall
      ? all.map((i) => [i])
      : inputs.starts.map((start, i) => all.filter((j) => j >= start && j < (inputs.starts[i + 1] ?? Infinity)));
    let judged = 0;
    for (const group of groups.filter(({ length }) => length > 0)) {
      let verdict = this.probe(restricted(this.direction, group));
      if (typeof verdict === "number" && group.length > 1 && (verdict < 1 || modes.length === 0)) {
        const byDelegates = this.probeDelegates(group);
        verdict = typeof byDelegates === "number" ? Math.max(verdict, byDelegates) : byDelegates;
      }
      if (typeof verdict !== "number") return verdict;
      judged += verdict * group.length;
    }
    return (this.settings.modes.length > 1 && this.adjoint(this.direction, this.weights)) || judged / all.length;
  }

  private randomDirection(): Float64Array {
    const { point } = this.subject;
    return randomWeights(point.length, this.settings.random).map((weight, i) =>
      Number.isFinite(point[i]) ? weight * Math.min(Math.max(Math.abs(point[i]), 1), NEAR_OVERFLOW) : 0,
    );
  }

  private probeDelegates(group: readonly number[]): Verdict {
    const rest = [...group];
    const count = Math.min(DELEGATES, rest.length);
    let judged = 0;
    for (let i = 0; i < count; i++) {
      const chosen = rest.splice(Math.floor(this.settings.random() * rest.length), 1);
      const verdict = this.probe(restricted(this.direction, chosen));
      if (typeof verdict !== "number") return verdict;
      judged += verdict;
    }
    return judged / count;
  }

  private line(direction: Float64Array): Line {
    const { subject, noise, settings } = this;
    const reach = direction.reduce((most, d, i) => (d ? Math.max(most, Math.abs(subject.point[i] / d)) : most), 0);
    return { at: subject.along(direction), centre: subject.value, epsilon: settings.epsilon, noise, reach };
  }

  /** Steps on the scale of 1, then on that of a point near zero, where `log` and its like vary faster. */
  private ladders({ epsilon, reach }: Line, factor = 1): number[][] {
    const scales = reach > 0 && reach < 1e-3 ? [1, reach] : [1];
    return scales.map((scale) => ladder(scale * factor * epsilon ** 0.2, scale * epsilon ** 0.8));
  }

  private slopes(direction: Float64Array, factor = 1): Slopes {
    const line = this.line(direction);
    return bestSlopes(line, this.ladders(line, factor));
  }

  /** One number of the Jacobian's, `weights · J · direction`. */
  private analytic(mode: Mode, direction: Float64Array, weights: Float64Array): number {
    return mode === "forward" ? dot(weights, this.subject.push(direction)) : dot(direction, this.subject.pull(weights));
  }

  private analyticNoise(mode: Mode, direction: Float64Array, weights: Float64Array): number {
    return roundingNoise(() => Float64Array.of(this.analytic(mode, direction, weights)), this.settings.random)[0];
  }

  private differs(analytic: number, numeric: number, error: number, size = Math.abs(numeric)): boolean {
    const allowed = SAFETY * error + this.tolerance * size;
    return allowed < Infinity && size < NEAR_OVERFLOW && !(Math.abs(analytic - numeric) <= allowed);
  }

  /** A first look, which trusts outputs that did not move: their size must not hide an error in the others. */
  private isSuspect(analytic: number, weights: Float64Array, { value, error, isStill }: Slopes): boolean {
    const sizes = magnitudes(weights);
    const errors = error.map((bound, i) => (isStill[i] ? 0 : bound));
    return this.differs(analytic, dot(weights, value), dot(sizes, errors), dot(sizes, magnitudes(value)));
  }

  private probe(direction: Float64Array): Verdict {
    const { subject, weights, settings } = this;
    const slopes = this.slopes(direction);
    const { value, error } = slopes;
    const suspects: [Mode, Float64Array][] = [];
    const isNegligible = (slope: number): boolean => Math.abs(slope) < this.resolution ** 2;
    let isZero = true;
    for (const mode of settings.modes) {
      if (mode === "forward") {
        const tangent = subject.push(direction);
        const wrong = supportOf(weights).filter((i) => this.differs(tangent[i], value[i], error[i]));
        for (const i of wrong.slice(0, DELEGATES)) suspects.push([mode, restricted(weights, [i])]);
        isZero &&= tangent.every((slope, i) => weights[i] === 0 || isNegligible(slope));
      } else {
        this.gradient ??= subject.pull(weights);
        const analytic = dot(direction, this.gradient);
        if (this.isSuspect(analytic, weights, slopes)) suspects.push([mode, weights]);
        isZero &&= isNegligible(analytic);
      }
    }
    if (suspects.length === 0) return +this.isResolved(slopes, isZero);
    if (!this.noise) {
      this.noise = roundingNoise(() => subject.evaluate(), settings.random);
      return this.probe(direction);
    }
    let isExplained = true;
    for (const [mode, outputs] of suspects) {
      const verdict = this.narrow(mode, direction, outputs, slopes);
      if (typeof verdict !== "number") return verdict;
      isExplained &&= verdict === 1;
    }
    return +(isExplained && this.isResolved(slopes, isZero));
  }

  /** Whether these slopes would have shown a wrong rule. A slope of zero has no digits, so it needs a small error instead. */
  private isResolved({ value, error, isStill }: Slopes, isZero: boolean): boolean {
    const { resolution, weights } = this;
    const finite = supportOf(weights);
    const isSharp = (i: number): boolean => error[i] <= resolution * Math.abs(value[i]) && error[i] < Infinity;
    const largest = finite.reduce((most, i) => (isSharp(i) ? Math.max(most, Math.abs(value[i])) : most), 0);
    if (largest === 0 && finite.length < weights.length) return false;
    const negligible = resolution * Math.max(largest, Math.min(1, 100 * resolution));
    return finite.every((i) => error[i] <= negligible || (isStill[i] && (isZero || largest > 0)));
  }

  /** Halves the outputs, then the inputs, for as long as the disagreement stays. Gives 1 if rounding explains it. */
  private narrow(mode: Mode, direction: Float64Array, weights: Float64Array, slopes: Slopes): Verdict {
    if (++this.narrowings > MAX_NARROWINGS) return 0;
    const size = (part: Float64Array): number => dot(magnitudes(part), magnitudes(slopes.value)) || 0;
    const byOutput = halves(weights).sort((a, b) => size(b) - size(a));
    const parts = [...byOutput.map((part) => [direction, part]), ...halves(direction).map((part) => [part, weights])];
    let verdict: Verdict | null = null;
    for (const [i, [inputs, outputs]] of parts.entries()) {
      if (i === byOutput.length && verdict !== null) break;
      const found = inputs === direction ? slopes : this.slopes(inputs);
      if (!this.isSuspect(this.analytic(mode, inputs, outputs), outputs, found)) continue;
      const next = this.narrow(mode, inputs, outputs, found);
      if (typeof next !== "number") return next;
      verdict = Math.min(verdict ?? 1, next);
    }
    if (verdict !== null) return verdict;
    if (supportOf(direction).length > 1) return 0;
    const found = this.confirm(mode, direction, weights);
    return typeof found === "number" ? found : this.simplest(found, direction, weights);
  }

  /** Restates a mismatch as one entry of the Jacobian, where a seed of 1 shows it too. */
  private simplest(found: Mismatch, direction: Float64Array, weights: Float64Array): Mismatch {
    const mode = found.mode as Mode;
    const [along, across] = [direction[found.input], found.output === null ? 1 : weights[found.output]];
    const [numeric, error] = [found.numeric / along / across, Math.abs(found.error / along / across)];
    const analytic = this.analytic(mode, unit(direction), found.output === null ? weights : unit(weights));
    if (this.differs(analytic, numeric, error)) return { ...found, seed: 1, analytic, numeric, error };
    const [seed, other] = mode === "forward" ? [along, across] : [across, along];
    return { ...found, seed, analytic: found.analytic / other, numeric: numeric * seed, error: error * Math.abs(seed) };
  }

  private confirm(mode: Mode, direction: Float64Array, weights: Float64Array): Verdict {
    const sizes = magnitudes(weights);
    const reading = ({ value, error }: Slopes): [number, number] => [dot(weights, value), dot(sizes, error)];
    const analytic = this.analytic(mode, direction, weights);
    const slopes = this.slopes(direction);
    const [numeric, estimated] = reading(slopes);
    // An error estimate can be small by luck, but not for three unrelated sets of steps.
    const others = [0.61, 1.73].map((factor) => reading(this.slopes(direction, factor))[0]);
    const error = Math.max(estimated, ...others.map((other) => Math.abs(other - numeric)));
    if (!this.differs(analytic, numeric, error)) return 1;
    const noise = this.analyticNoise(mode, direction, weights);
    if (!this.differs(analytic, numeric, error + noise)) return +(noise < this.resolution ** 2);

    // The function may have finer detail than the steps saw, or be a staircase of rounded values below them.
    const line = this.line(direction);
    const isStill = supportOf(weights).every((i) => slopes.isStill[i]);
    const gap = Math.abs(analytic - numeric);
    for (const steps of this.ladders(line, isStill ? 64 : 1)) {
      for (const [other, bound] of Array.from(estimates(line, steps), reading)) {
        if (Math.abs(other - analytic) < gap / 8 && (isStill || bound < gap / 8)) return 0;
      }
    }
    if (!this.isSmooth(direction, Number.isFinite(analytic) ? weights : null)) return 0;
    const outputs = supportOf(weights);
    const output = outputs.length === 1 ? outputs[0] : null;
    return { subject: this.subject, mode, input: supportOf(direction)[0], output, seed: 1, analytic, numeric, error };
  }

  /**
   * Whether slopes add up, in directions that move every input. A median of equal values is straight along every line,
   * and still has no derivative.
   * @param weights The outputs that matter. A NaN can come from any, as zero times infinity; null stands for all.
   */
  private isSmooth(direction: Float64Array, weights: Float64Array | null): boolean {
    const outputs = weights ? supportOf(weights) : range(this.weights.length);
    this.spanning ??= range(SPANNING)
      .map(() => this.randomDirection())
      .map((along) => [along, this.slopes(along)]);
    const { spanning } = this;
    const opposite = direction.map((d, i) => spanning.reduce((total, [along]) => total - along[i], -d));
    const lines = [...spanning.map(([, slopes]) => slopes), this.slopes(direction), this.slopes(opposite)];
    return outputs.every((i) => {
      const total = (term: (slopes: Slopes) => number): number => lines.reduce((sum, line) => sum + term(line), 0);
      const [error, size] = [total((line) => line.error[i]), total((line) => Math.abs(line.value[i]))];
      const isSharp = error < Infinity && error <= this.resolution * size + 32 * total((line) => line.rounding[i]);
      const sum = total((line) => line.value[i]);
      return isSharp && !this.differs(sum, 0, error, size);
    });
  }

  /** `<u, J v> = <Jᵀ u, v>`. It needs no steps, so it holds at kinks too. */
  private adjoint(direction: Float64Array, weights: Float64Array): Mismatch | null {
    const [tangent, gradient] = [this.subject.push(direction), this.subject.pull(weights)];
    const [forward, reverse] = [dot(weights, tangent), dot(direction, gradient)];
    const size = dot(magnitudes(weights), magnitudes(tangent)) + dot(magnitudes(direction), magnitudes(gradient));
    if (!this.differs(reverse, forward, 2 ** -1000, size)) return null;
    const noise = this.analyticNoise("forward", direction, weights) + this.analyticNoise("reverse", direction, weights);
    // Terms also cancel inside single kernels, where their size is unknown: that of the outputs stands in for it.
    const error = 4 * noise + 16 * this.settings.epsilon * dot(magnitudes(weights), magnitudes(this.subject.value));
    if (!this.differs(reverse, forward, error + this.settings.epsilon ** 0.8, size)) return null;
    const [byInput, byOutput] = [halves(direction), halves(weights)];
    const parts = [...byInput.map((part) => [part, weights]), ...byOutput.map((part) => [direction, part])];
    for (const [inputs, outputs] of parts) {
      const found = this.adjoint(inputs, outputs);
      if (found) return found;
    }
    if (byInput.length > 0) return null;
    const [[input], outputs] = [supportOf(direction), supportOf(weights)];
    const output = outputs.length === 1 ? outputs[0] : null;
    const scale = direction[input] * (output === null ? 1 : weights[output]);
    const [analytic, numeric] = [reverse / scale, forward / scale];
    return { subject: this.subject, mode: "adjoint", input, output, seed: 1, analytic, numeric, error: 0 };
  }
}
