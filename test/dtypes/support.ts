import { tensor } from "cotangent";

/** Seeded values from `low` to `high`. Complex dtypes draw both parts. */
export function draw(shape, dtype, seed = 1, [low, high] = [-1, 1]) {
  const length = shape.reduce((a, b) => a * b, dtype.startsWith("complex") ? 2 : 1);
  let state = seed * 7919 + 12345;
  const next = () => {
    state = (state * 48271) % 2147483647;
    return low + ((high - low) * state) / 2147483647;
  };
  return tensor(Float64Array.from({ length }, next), { shape, dtype });
}

/** The largest difference, relative to the largest expected element. NaN if either holds one. */
export function relativeError(actual, expected) {
  const [a, b] = [actual, expected].map((values) => Array.from(values.data?.() ?? values));
  if (a.length !== b.length) return Number.NaN;
  const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return largest(a.map((value, i) => value - b[i])) / (largest(b) || 1);
}
