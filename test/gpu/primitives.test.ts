import * as ct from "cotangent";
import { expect, test } from "vitest";
import { drawSample, seededRandom } from "../../proptest/samples.js";
import { builtIn } from "../../proptest/suite/registry.js";
import { describeGpu, device, expectSame } from "./support.js";

const NARROWED = { float64: "float32", complex128: "complex64" };
/** More examples than a workgroup has threads, so that even a scalar's batch takes two. */
const BATCH = 259;
/** Their samples hold programs that were staged for float64. The tests of control flow cover them. */
const STAGED = ["Jit", "Scan", "Cond", "While"];

const CPU_ONLY = ["Lu", "Solve", "Eigh", "Svd", "Slogdet", "Det", "Cofactors", "Cholesky", "Qr"];

const narrowed = (params) => (params?.dtype in NARROWED ? { ...params, dtype: NARROWED[params.dtype] } : params);

/** Inputs are drawn for a few examples, which then repeat with a period that divides no workgroup. */
function batchFor(sample, random) {
  const examples = [0, 1, 2, 3, 4, 5, 6].map(() => drawSample(sample, random, NARROWED).inputs);
  const picks = Array.from({ length: BATCH }, (_, i) => i % examples.length);
  return examples[0].map((_, i) => ct.stack(examples.map((inputs) => inputs[i])).take(picks));
}

async function expectAgreement(name, f, inputs) {
  const expected = f(...inputs);
  const actual = f(...inputs.map((x) => x.to(device)));
  for (const [i, result] of actual.entries()) await expectSame(result, expected[i], 1e-4, `${name}, output ${i}`);
}

const named = (isWanted) =>
  builtIn.filter(({ name }) => isWanted(name)).map((primitive) => [primitive.name, primitive]);

describeGpu("GPU equals CPU", () => {
  test.each(named((name) => ![...STAGED, ...CPU_ONLY].includes(name)))("%s", async (name, primitive) => {
    const random = seededRandom(1);
    for (const sample of primitive.samples) {
      const f = (...inputs) => primitive.apply(inputs, narrowed(sample.params));
      const { inputs } = drawSample(sample, random, NARROWED);
      // Empty tensors belong to no device.
      if (inputs.every(({ size }) => size === 0)) continue;
      await expectAgreement(name, f, inputs);
      if (primitive.batch) await expectAgreement(`${name} in a batch`, ct.vmap(f), batchFor(sample, random));
    }
  });

  test.each(named((name) => CPU_ONLY.includes(name)))("%s is refused", (_, { apply, samples }) => {
    const { inputs, params } = drawSample(samples[0], seededRandom(1), NARROWED);
    const moved = inputs.map((x) => x.to(device));
    expect(() => apply(moved, params)).toThrow(/runs on the CPU only|no float64/);
  });
});
