/** What must hold of every random program. */

import { type Tensor, tensor } from "cotangent";
import { checkGradients } from "cotangent/proptest";
import fc, { type Arbitrary, type IRawProperty } from "fast-check";
import { difference } from "../compare.js";
import { drawInput, seededRandom } from "../samples.js";
import { MASKS_CHANGE_NOTHING, POISONING } from "./discards.js";
import { LOOPS } from "./loops.js";
import { CONSTRUCT_NAMES, interpret, programs, type Step } from "./programs.js";
import { checkSparse, checkTaylor } from "./structure.js";
import { WRAPPING } from "./wrapping.js";

interface Case {
  readonly program: readonly Step[];
  /** The transforms around the whole program, outermost first, each with its choices. */
  readonly stack: readonly (readonly [string, number])[];
  readonly rows: number;
  readonly columns: number;
  readonly seed: number;
  readonly dtype?: "float32" | "float64";
}

function functionOf({ program, stack }: Case, isPlain: boolean): (...inputs: Tensor[]) => Tensor {
  const wrapped = stack.reduceRight<readonly Step[]>((body, [op, k]) => [{ op, a: 0, b: 1, k, body }], program);
  return (...inputs) => interpret(wrapped, inputs, isPlain);
}

function inputsOf({ rows, columns, seed, dtype }: Case): Tensor[] {
  const random = seededRandom(seed);
  const scalar = drawInput({ shape: [], dtype }, random);
  const others = [[columns], [rows, columns], [rows, columns]].map((shape) => drawInput({ shape, dtype }, random));
  // A bare number is weakly typed, which loops and branches must reconcile.
  return [seed % 2 === 1 && !dtype ? tensor(scalar.item()) : scalar, ...others];
}

/** The reading through transforms equals the plain one. */
function checkReadings(testCase: Case): void {
  const inputs = inputsOf(testCase);
  const [found, expected] = [false, true].map((isPlain) => functionOf(testCase, isPlain)(...inputs));
  const problem = difference([found], [expected], testCase.dtype === "float32" ? 8 : 0.1);
  if (problem) throw new Error(`the transformed program differs from the plain one: ${problem}`);
}

function checkDerivatives(testCase: Case): void {
  const f = functionOf(testCase, false);
  const inputs = inputsOf(testCase);
  checkGradients(f, inputs, { order: 1, seed: testCase.seed });
}

const stacks = (names: readonly string[], maxLength: number) =>
  fc.array(fc.tuple(fc.constantFrom(...names), fc.nat(23)), { maxLength, size: "max" });
const DERIVATIVES = ["grad", "jvp", "vjp"];
const seed = fc.noShrink(fc.nat());
const upTo = (max: number) => fc.integer({ min: 1, max });
const cases = (fields: { [Field in keyof Case]: Arbitrary<Case[Field]> }) =>
  fc.record(fields, { noNullPrototype: true }) as Arbitrary<Case>;

/** On both sides of the vector width, the matrix tile, the transposing strip, the matrix block and the cut into threads. */
const SIZES = fc.constantFrom(1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 127, 129, 257, 300, 515);

/** The first transform is always `jit`, which the plain reading leaves out. */
const compiled = (names: readonly string[]) => stacks(names, 1).map((stack): Case["stack"] => [["jit", 0], ...stack]);

const small = cases({
  program: programs(1, 3),
  stack: stacks(CONSTRUCT_NAMES, 1),
  rows: upTo(3),
  columns: upTo(3),
  seed,
});

export const PROPERTIES: Record<string, IRawProperty<unknown, false>> = {
  "wrapping changes no derivative": WRAPPING,
  "NaN and infinity in discarded inputs change no derivative": POISONING,
  "loops that update and alias their carries equal their steps": LOOPS,
  "masks change no finite result": MASKS_CHANGE_NOTHING,
  "transforms keep the meaning of a program": fc.property(
    cases({
      program: programs(2, 4),
      stack: stacks([...DERIVATIVES, ...DERIVATIVES, ...CONSTRUCT_NAMES], 3),
      rows: upTo(3),
      columns: upTo(3),
      seed,
    }),
    checkReadings,
  ),
  "derivatives match finite differences": fc.property(
    cases({
      program: programs(1, 4),
      stack: stacks([...DERIVATIVES, ...CONSTRUCT_NAMES], 2),
      rows: upTo(2),
      columns: upTo(2),
      seed,
    }),
    checkDerivatives,
  ),
  "sparse derivatives are the dense ones": fc.property(small, (testCase) => {
    const f = functionOf(testCase, false);
    checkSparse((inputs) => [f(...inputs)], [testCase, { ...testCase, seed: testCase.seed + 2 }].map(inputsOf));
  }),
  "jet equals nested jvp": fc.property(small, (testCase) => {
    const f = functionOf(testCase, false);
    checkTaylor((inputs) => [f(...inputs)], inputsOf(testCase), 4, testCase.seed);
  }),
  "jit equals eager at all sizes": fc.property(
    cases({ program: programs(0, 8), stack: compiled(DERIVATIVES), rows: SIZES, columns: SIZES, seed }),
    checkReadings,
  ),
  "jit equals eager with control flow at all sizes": fc.property(
    cases({ program: programs(1, 3), stack: compiled(DERIVATIVES), rows: SIZES, columns: SIZES, seed }),
    checkReadings,
  ),
  "jit equals eager in float32": fc.property(
    cases({
      program: programs(0, 6),
      stack: compiled(DERIVATIVES),
      rows: SIZES,
      columns: SIZES,
      seed,
      dtype: fc.constant("float32"),
    }),
    checkReadings,
  ),
};
