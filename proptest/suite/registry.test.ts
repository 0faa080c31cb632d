import { jit, stack, tensor, vmap } from "cotangent";
import { checkPrimitive } from "cotangent/proptest";
import { describe, expect, test } from "vitest";
import { checkedOptions } from "../check-gradients.js";
import { trialOf, withDerivatives } from "../check-primitive.js";
import { difference } from "../compare.js";
import { seededRandom } from "../samples.js";
import { builtIn } from "./registry.js";

/** Enough for the cheapest kernel to be cut up for threads. The batch is odd, so vectors leave a remainder. */
const ELEMENTS = 130_000;

describe.each(builtIn)("$name", (primitive) => {
  test("has every rule, and passes checkPrimitive", () => {
    const rules = primitive.differentiable === false ? ["batch"] : ["batch", "backward", "forward"];
    expect(rules.filter((rule) => !primitive[rule])).toEqual([]);
    checkPrimitive(primitive, { seed: 1 });
  });

  // A large batch repeats three examples, so the right answer is known from small calls.
  test("jit equals eager on large batches", () => {
    const trial = trialOf(
      primitive,
      primitive.samples[0],
      checkedOptions("test", { modes: ["reverse"] }),
      seededRandom(2),
    );
    const f = withDerivatives(trial);
    const examples = [trial.drawn, trial.draw(), trial.draw()];
    const results = examples.map(f);
    const largest = Math.max(1, ...[...trial.drawn, ...results[0]].map(({ size }) => size));
    const order = tensor(
      Int32Array.from({ length: Math.ceil(ELEMENTS / largest) | 1 }, (_, i) => (i * i + (i >> 3)) % 3),
    );
    const repeated = (rows) => rows[0].map((_, i) => stack(rows.map((row) => row[i])).take(order));
    const [inputs, expected] = [repeated(examples), repeated(results)];
    expect(difference(vmap(f)(inputs), expected)).toBeNull();
    expect(difference(jit(vmap(f))(inputs), expected)).toBeNull();
  });
});
