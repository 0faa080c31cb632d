import * as ct from "cotangent";
import { grad, jit, tensor, vmap } from "cotangent";
import { formula } from "cotangent/formula";
import fc from "fast-check";
import { expect, test } from "vitest";
import { FUNCTIONS } from "../../src/formula/names.js";

const double = (value) => tensor(value, { dtype: "float64" });
/** A formula from text, in which `#` stands for each value. */
const ofText = (text, ...values) => formula(Object.assign(text.split("#"), { raw: text.split("#") }), ...values);

test.each([
  ["-2 ** 2", -4],
  ["2 ** 3 ** 2", 512],
  ["2 ** -1", 0.5],
  ["7 - 2 - 1", 4],
  ["12 / 3 / 2", 2],
  ["1 + 2 * 3 % 4", 3],
  ["-7 % 3", 2],
  ["1 < 2 < 3", 1],
  ["3 > 2 > 2", 0],
  ["1 > 2 ? 5 : 2 > 1 ? 6 : 7", 6],
  ["1_000 + .5e1 + 2.", 1007],
  ["[1, 2] @ [3, 4] * 2", 22],
  ["sum([[1, 2], [3, 4]], -1) @ [1, 10]", 73],
  ["cos(pi) + log(e)", 0],
  ["\n  1 +\n  2", 3],
])("%j is %d", (text, value) => expect(ofText(text).item()).toBeCloseTo(value, 12));

test("it is the same program as the methods, under every transform", () => {
  const x = double([
    [0.3, -0.2],
    [0.1, 0.9],
  ]);
  const written = (w) => formula`sum(1 - exp(-(${x} @ ${w}) ** 2 / 2))`;
  const byMethods = (w) => ct.sub(1, x.matmul(w).pow(2).neg().div(2).exp()).sum();
  const w = double([0.7, -1.1]);
  for (const transform of [grad, (f) => jit(grad(f)), ct.hessian])
    expect(transform(written)(w).toArray()).toEqual(transform(byMethods)(w).toArray());
  expect(vmap(written)(x).toArray()).toEqual(vmap(byMethods)(x).toArray());
});

test("a literal takes the dtype of the tensor that it meets, with all its digits", () => {
  expect(formula`${tensor([1])} * (1 / 3)`.dtype).toBe("float32");
  expect(formula`${double(1)} * (1 / 3) * sqrt(2)`.item()).toBe((1 / 3) * Math.SQRT2);
  expect(formula`sum(${double([1, 1])} * [0.1, -0.3])`.item()).toBe(0.1 - 0.3);
});

test("the branch that is not chosen gives no NaN", () => {
  expect(grad((x) => formula`sum(${x} > 0 ? sqrt(${x}) : 0)`)(tensor([0, 4])).toArray()).toEqual([0, 0.25]);
});

test("a function may be interpolated, and text may not", () => {
  expect(formula`${(a, b) => a.mul(b)}(${tensor(2)}, 3) + 1`.item()).toBe(7);
  expect(() => formula`${2}(3)`).toThrow(/is no function; write \* for a product/);
  expect(() => formula`1 + ${"2 * 3"}`).toThrow(/2 \* 3/);
  expect(() => formula("1 + 2")).toThrow(/formula: it is a tag for a template/);
});

test("each name is a function", () => {
  expect([...FUNCTIONS].filter(([, { f }]) => typeof f !== "function")).toEqual([]);
});

test("a call site is parsed once", () => {
  let reads = 0;
  const parts = Object.freeze(Object.defineProperty(["", " + 1"], "raw", { get: () => ++reads && ["", " + 1"] }));
  expect([1, 2].map((x) => formula(parts, x).item())).toEqual([2, 3]);
  expect(reads).toBe(1);
});

test.each([
  ["1 + * 2", /column 5, expected a value but found "\*"\n {2}1 \+ \* 2\n {6}\^$/],
  ["2 ^ 3", /column 3, .*use \*\* for a power/],
  ["(1 + 2", /column 7, expected an operator or "\)" but found the end/],
  ["2 x", /column 3, expected an operator/],
  ["1 +\n  foo(2)", /line 2, column 3, "foo" is no function/],
  ["constructor(1)", /column 1, "constructor" is no function/],
  ["sin(1, 2)", /column 1, sin takes 1 argument, and has 2/],
  ["", /column 1, expected a value but found the end/],
])("%j points at its mistake", (text, message) => expect(() => ofText(text)).toThrow(message));

test("nesting is limited, and length is not", () => {
  const nested = (depth) => `${"(".repeat(depth)}1${")".repeat(depth)}`;
  expect(ofText(nested(200)).item()).toBe(1);
  for (const text of [nested(201), ...["-", "sin(", "[", "2**", "1?1:"].map((each) => each.repeat(10_000))])
    expect(() => ofText(text)).toThrow(/over 200 levels/);
  expect(ofText(`0${"+1".repeat(12_000)}`).item()).toBe(12_000);
});

test("any text gives a tensor, a syntax error with a column, or an operation's own error", () => {
  const word = fc.constantFrom(..."1 2.5 1e . # # ( ) [ ] , + - * ** / % @ < == ? : sin sum where pi _ \n".split(" "));
  const text = fc.array(fc.oneof({ arbitrary: word, weight: 12 }, fc.string({ unit: "binary", maxLength: 2 })));
  const outcomes = { value: 0, syntax: 0, operation: 0 };
  fc.assert(
    fc.property(text, (words) => {
      const source = words.join("");
      try {
        const result = ofText(source, ...Array.from(source.matchAll(/#/g), () => tensor([1, 2])));
        outcomes.value += result instanceof ct.Tensor;
      } catch (error) {
        const isSyntax = error instanceof SyntaxError;
        expect(error.message).toMatch(isSyntax ? /^formula: at (line \d+, )?column \d+, .*\n.*\n +\^$/s : /^\w+: /);
        outcomes[isSyntax ? "syntax" : "operation"]++;
      }
    }),
    { seed: 21, numRuns: 20_000 },
  );
  expect(outcomes.value).toBeGreaterThan(300);
  expect(outcomes.value + outcomes.syntax + outcomes.operation).toBe(20_000);
});

test("a random tree, written with the fewest parentheses, has its own value", () => {
  const OPERATORS = { "+": [1, ct.add], "-": [1, ct.sub], "*": [2, ct.mul], "/": [2, ct.div], "**": [4, ct.pow] };
  const within = ({ text, level }, least) => (level < least ? `(${text})` : text);
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 5 },
      fc.integer({ min: 1, max: 9 }).map((n) => ({ text: `${n / 4}`, level: 5, value: n / 4 })),
      tie("tree").map((a) => ({ text: `-${within(a, 3)}`, level: 3, value: -a.value })),
      fc.tuple(tie("tree"), fc.constantFrom(...Object.keys(OPERATORS)), tie("tree")).map(([a, operator, b]) => {
        const [level, f] = OPERATORS[operator];
        const [left, right] = operator === "**" ? [5, 3] : [level, level + 1];
        const value = f(double(a.value), b.value).item();
        return { text: `${within(a, left)} ${operator} ${within(b, right)}`, level, value };
      }),
    ),
  }));
  fc.assert(
    fc.property(tree, ({ text, value }) => void expect(ofText(text).item()).toBe(value)),
    { seed: 21, numRuns: 1000 },
  );
});
