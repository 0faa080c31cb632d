/** Threefry-2x32 with 20 rounds, the counter-based generator that JAX uses. */

import { type Expr, scalarFunction } from "../expr.js";

const ROTATIONS = [13, 15, 26, 6, 17, 29, 16, 24];
const PARITY = 0x1bd11bda;

/** Encrypts a counter of two u32 words under a key of two. */
export function threefry(key0: Expr, key1: Expr, high: Expr, low: Expr): [Expr, Expr] {
  const keys = [key0, key1, key0.xor(key1).xor(PARITY)];
  let [a, b] = [high.add(key0), low.add(key1)];
  for (let round = 1; round <= 20; round++) {
    const bits = ROTATIONS[(round - 1) % 8];
    a = a.add(b);
    b = a.xor(b.shl(bits).or(b.shr(32 - bits)));
    if (round % 4 === 0) {
      const injection = round / 4;
      a = a.add(keys[injection % 3]);
      b = b.add(keys[(injection + 1) % 3].add(injection));
    }
  }
  return [a, b];
}

/** Both words of `threefry`, folded into one. */
export const randomBits = scalarFunction("randomBits", (key0: Expr, key1: Expr, counter: Expr): Expr => {
  const [a, b] = threefry(key0, key1, counter.like(0), counter);
  return a.xor(b);
});
