import { uniformStream } from "../workloads/random.js";

/**
 * A seeded random direction, the outer product of two vectors. That form lets a matrix product be projected without
 * being computed.
 * @typedef {{ left: Float64Array, right: Float64Array }} Probe
 */

/**
 * The probes for an array of this length. Entries stay away from zero, so that no element escapes the check.
 * @type {(length: number) => Probe[]}
 */
export function probesFor(length) {
  let columns = Math.floor(Math.sqrt(length));
  while (length % columns) columns--;
  return [2, 3].map((seed) => {
    const next = uniformStream(seed);
    const entry = () => (next() < 0.5 ? -1 : 1) * (0.5 + next());
    return { left: new Float64Array(length / columns).map(entry), right: new Float64Array(columns).map(entry) };
  });
}

/** @type {(probe: Probe, index: number) => number} */
export const entryOf = ({ left, right }, index) => left[Math.floor(index / right.length)] * right[index % right.length];

/** @type {(array: ArrayLike<number>, probe: Probe) => number} */
export function project(array, probe) {
  let total = 0;
  for (let i = 0; i < array.length; i++) total += array[i] * entryOf(probe, i);
  return total;
}
