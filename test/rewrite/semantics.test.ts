import { detectAnomalies, grad, hessian, jit, tensor, valueAndGrad, vmap } from "cotangent";
import { describe, expect, test } from "vitest";
import { compiled, compiledTypeScript, differences, original, rewritten } from "../support/rewriting.js";

const double = (value) => tensor(value, { dtype: "float64" });
const AWKWARD = [0, -0, 1, -1, 0.5, -0.5, 2.5, -2.5, 0.49999999999999994, 3, -7, 33, 2 ** 31, -(2 ** 33) - 5.5, 1e300];
const VALUES = [...AWKWARD, 1e-310, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY, Number.NaN];

/** Elementary functions may differ from the engine's in their last digits, but not in a sign or a special value. */
const isSame = (found, expected) =>
  Object.is(found, expected) || (expected !== 0 && Math.abs(found - expected) <= 1e-14 * Math.abs(expected));

describe("on tensors, it means what JavaScript means", () => {
  const operators = "+ - * / % ** < <= > >= === !== == != & | ^ << >> >>> && ||".split(" ");
  const functions = Object.getOwnPropertyNames(Math).filter((name) => Math[name].length > 0);
  test.each([
    ...operators.map((operator) => `a ${operator} b`),
    ...["-a", "+a", "~a", "!a", "++a", "a || 0", "Object.is(a, b)", "Math.hypot(a, b, 2)", "Math.max(a, 1, b)"],
    ...["isNaN", "isFinite", "isInteger", "isSafeInteger"].map((name) => `Number.${name}(a)`),
    ...functions.map((name) => `Math.${name}(a, b)`),
  ])("%s", (expression) => {
    const [plain, f] = [original, compiled].map((make) => make(`(a, b) => ${expression}`));
    const pairs = (/\bb\b/.test(expression) ? VALUES : [0]).flatMap((b) => VALUES.map((a) => [a, b]));
    const batched = jit(vmap(f))(...[0, 1].map((i) => double(pairs.map((pair) => pair[i])))).toArray();
    const wrong = pairs.filter(([a, b], i) => {
      const eager = f(double(a), double(b));
      return ![eager?.item?.() ?? eager, batched[i]].every((found) => isSame(+found, +plain(a, b)));
    });
    expect(wrong).toEqual([]);
  });

  test("a float32 tensor is taken in float64", () => {
    expect(compiled("(x) => x / 3")(tensor(1)).item()).toBe(1 / 3);
  });

  test("a tensor with axes is elementwise, and a list", () => {
    const f = compiled("(x) => (2 * Math.abs(x)).sum() + x[x.length - 1] + Math.max(...x)");
    expect(grad(f)(Float64Array.of(-1, 3, 2)).toArray()).toEqual([-2, 3, 3]);
  });
});

describe("code as people write it has the derivatives of finite differences", () => {
  const check = (text, transform) => {
    const [plain, at] = [original(text), [0.7, -1.9]];
    const [value, slopes] = transform(valueAndGrad(compiled(text), { argnums: [0, 1] }))(...at);
    expect(value.item()).toBeCloseTo(plain(...at), 12);
    for (const [i, slope] of differences((x) => plain(...x), at).entries())
      expect(slopes[i].item()).toBeCloseTo(slope, 7);
  };

  test.each([
    `(a, b) => typeof a === "number" && Number.isFinite(b) ? a * b : NaN`,
    "(a, b) => { const { abs, max: most } = Math; return most(abs(b), a) * a; }",
    "(a, b) => [a, b].map(Math.sin).reduce((sum, x) => sum + x * a)",
    "(a, b) => Math.max.apply(null, [a, b]) * Math.min.call(null, a, b)",
    "(a, b) => { const t = new Float64Array(3); t[1] = a; t[1] *= b; t.set([b], 2); return t.reduce((s, x) => s + x); }",
    "(a, b) => { const t = Float64Array.of(a, b).map((x) => x * x); return t.subarray(1)[0] * t.slice()[0]; }",
    "(a, b) => { const t = [a, b]; let i = 0; t[i++] += b; t[i++] *= a; return t[0] * t[1] * i; }",
    "(a, b) => (b % a) + (a % 0.3) * Math.round(b)",
    "(a, b) => { if (a < 0) return 0; if (b < 0) { a *= b; if (a < -9) return b; } return a * a; }",
    "(a, b) => { const p = a > b ? { x: a, y: [b] } : { x: b, y: [a] }; return p.x * p.y[0] ** 2; }",
    "(a, b) => { class P { #x; constructor(x) { this.#x = x; } get twice() { return 2 * this.#x; } } return new P(a).twice * b; }",
    "(a, b) => { const f = (x, y = x * b) => x + y; return f(a) + f?.(b, a); }",
    "(a, b) => { function* powers() { for (let x = a; ; x *= b) yield x; } const [, , third] = powers(); return third; }",
    "(a, b) => { const { x } = JSON.parse(JSON.stringify({ x: a * b })); return x + Number(b); }",
    "(a, b) => { for (let i = 0; i < 4; i++) { if (a > 2) return a * b; a *= 1.9; } return b; }",
    "(a, b) => [1, 2, 4][Math.floor(a * 3)] * b",
    "(a, b) => b > 0 ? Math.sqrt(b) : Math.log(a)",
    "(a, b) => { const o = { valueOf: () => a * b }; return o * o + (1 + o) - -o + Math.sin(o) + Number(o) * (o < 0); }",
    "(a, b) => { let o = { [Symbol.toPrimitive]: () => a }; return Float64Array.of(o, b)[0] * (o == a) * ++o; }",
    "(a, b) => Object.prototype.toString.call(a) === '[object Number]' ? a * b : 0",
    "(a, b) => { class A { constructor(t) { this.t = t; } } class B extends A { constructor(x) { super(new Float64Array(x)); } } return new B([a, b]).t[1] * a; }",
    "(a, b) => { const size = Math.abs; function* sizes() { yield size(b); } return [...sizes()][0] * a; }",
    "(a, b) => { const none = { t: 9 }, hit = (v) => v > 0 ? { t: v * v } : none; return hit(b) === none ? -b * hit(a).t : 0; }",
    "(a, b) => { const all = [{ x: a }, { x: b }], best = a < b ? all[0] : all[1]; return all.reduce((s, p) => s + (p != best ? p.x : 0), 0); }",
    "(a, b) => { const t = b < 0 ? false : b * b; return t !== false ? t : a * b; }",
    "(a, b) => { const of = (k) => { const p = [k]; return { p, q: p }; }, o = a > 0 ? of(a) : of(b); o.p[0] *= b; return o.q[0]; }",
    "(a, b) => { const t = Float64Array.of(a, b, 1); t.forEach((v, i, all) => { if (i < 2) all[i + 1] += v * v; }); return t[2]; }",
    "(a, b) => { const t = Float64Array.of(a, b); let s = 0; for (const v of t) { t[1] = a * b; s += v; } return s; }",
    "(a, b) => { const t = new Float64Array(2), view = t.subarray(1); t[1] = a * b; return Math.max(...view) + [].slice.call(t)[1]; }",
    "(a, b) => { const p = JSON.stringify([a], null, 2), q = JSON.stringify([b]); return JSON.parse(p)[0] * JSON.parse(q)[0]; }",
    "(a, b) => { const t = [1, 4], at = (x) => { const i = Math.floor(x); if (i < 0) return x; return i < 2 ? t[i] * x : 0; }; return at(a) * at(b) + at(9 * a); }",
    "(a, b) => (([x, y]) => x * y)(Float64Array.of(a, b))",
  ])("eagerly and compiled: %s", (text) => {
    check(text, (f) => f);
    check(text, jit);
  });

  test.each([
    "(a, b) => [a, b, 0].sort((x, y) => x - y)[2] * [a, b].toSorted((x, y) => x - y)[0]",
    "(a, b) => { switch (Math.sign(b)) { case 1: return a; case -1: return a * b; default: return 0; } }",
    "(a, b) => { while (a < 10) a *= 1 - b; return a; }",
    "(a, b) => [a, b].filter((x) => x > 0)[0] * [a, b].indexOf(b) * new Map([[a, b]]).get(a)",
    "(a, b) => { const f = (x) => x > 5 ? x : f(x * 2 - b); return f(a); }",
    "(a, b) => { if (b > 0) throw new RangeError('no'); return (a + '').indexOf('.') * b + Number(a.toFixed(0)) * a; }",
  ])("eagerly: %s", (text) => check(text, (f) => f));
});

test.each([
  "const cache = new Map([[0.5, 1]]); return cache.get(x) * x;",
  "const cache = {}; return cache[x] ??= Math.exp(x);",
  "const cache = { '0.5,1': 2 }; return cache[x + ',1'] * x;",
  "const cache = new Map(); return cache.has(JSON.stringify([x])) ? 0 : x;",
])("a cache by a differentiated number is refused: %s", (body) => {
  expect(() => grad(compiled(`(x) => { ${body} }`))(0.5)).toThrow(/case\.js:1:\d+: this key is made of a number/);
});

test("a typed array that has become a tensor keeps the methods that change nothing, and refuses the others", () => {
  const slopes = (body) => jit(grad(compiled(`(t) => ${body}`)))(Float64Array.of(1, 2)).toArray();
  expect(slopes("ArrayBuffer.isView(t) ? t.slice().map((x) => x * x).reduce((a, b) => a + b) : 0")).toEqual([2, 4]);
  for (const body of ["t.slice(1)[0]", "(t.sort(), t[0])", "t.fill(0)[0]"])
    expect(() => slopes(body)).toThrow(/copy it first/);
  expect(grad(compiled("(x) => 3 * x.slice(1)"))(double([1, 2])).toArray()).toEqual([0, 3]);
});

test("under jit, an index that is out of range is an error with its line", () => {
  expect(() => jit(compiled("(x) => x < 5 ? [1, 2][x] : 0"))(3)).toThrow(/case\.js:1:\d+: this index is out of range/);
});

test("a catch does not hide that a tensor reached code that was not rewritten", () => {
  const f = compiled("(foreign) => (x) => { try { return foreign(x); } catch { return x; } }")((x) => 2 * x);
  expect(() => grad(f)(1)).toThrow(/case\.js:1:\d+: .*include/);
});

test("x || 0 keeps its slope at 0, and a shortcut has its own", () => {
  expect(grad(compiled("(x) => 3 * (x || 0)"))(0).item()).toBe(3);
  expect(grad(compiled("(x) => x === 0 ? 1 : Math.exp(x)"))(0).item()).toBe(0);
});

test("a result that went through text alone is refused", () => {
  expect(() => grad(compiled("(x) => Number(x.toFixed(3))"))(0.5)).toThrow(/grad: .*read/);
});

test("second derivatives pass through branches", () => {
  const f = compiled("(x) => x[0] > 0 ? x[0] ** 2 * x[1] : Math.sqrt(-x[0])");
  expect(jit(hessian(f))(Float64Array.of(3, 5)).toArray()).toEqual([
    [10, 6],
    [6, 0],
  ]);
});

describe("under jit and vmap, what no select can do is refused with its line and the way out", () => {
  test.each([
    ["while (x < 9) x *= 2;", /this test needs the value/],
    ["for (let i = 0; i < 3; i++) { if (x > i) break; x *= 2; }", /this test needs the value/],
    ["for (let i = 0; i < 3; i++) { if (x > i) continue; x *= 2; }", /this test needs the value/],
    ["const f = (y) => y > 9 ? y : f(2 * y); x = f(x);", /call stack|recurs/],
    ["const out = [0]; if (x > 0) out[0] = x;", /this changes an object/],
    ["const out = []; if (x > 0) out.push(x);", /this changes an object/],
    ["if (x > 0) globalThis.leak = x;", /this changes an object/],
    ["if (x > 0) outer = x;", /this assigns an outer variable/],
    ["if (x < 0) throw new Error('negative');", /a branch threw "negative"/],
    ["try { if (x < 0) throw 1; } catch { x = 0; }", /a branch threw/],
    ["if (x > 0) foreign();", /was not rewritten/],
    ["const v = [x]; if (x < 0) foreign(v);", /changes an object/],
    ["const v = []; if (x < 0) Reflect.apply(v.push, v, [x]);", /changes an object/],
    ["const v = [1].values(); if (x < 0) Array.from(v);", /changes an object/],
    ["const p = { x }, q = { x: 1 }; x = [p, q].indexOf(x > 0 ? p : q);", /a search needs to know/],
    ["const p = { x }, q = { x: 1 }; switch (x > 0 ? p : q) { case p: x = 0; }", /a switch needs to know/],
    ["x = typeof (x > 0 && x) === 'number' ? 1 : 2;", /typeof needs to know/],
    ["x = (x > 0 ? { get y() { return x; } } : { y: 1 }).y;", /no select can choose/],
    ["const p = (v) => [v, v], o = x > 0 ? p([x]) : [[1], [2]]; o[0][0] = 5;", /changes an object/],
    ["x = (x > 0 ? 'up' : 'down').length;", /no select can choose/],
    ["x = (x > 0 ? [x] : [x, x])[0];", /no select can choose/],
    ["switch (x) { case 1: x = 2; }", /this switch needs the value/],
    ["x = [x, 1].sort((a, b) => a - b)[0];", /this sort needs the value/],
    ["x = new Array(x).length;", /this length needs the value/],
    ["x = (function* () { yield x > 0 ? 1 : 2; })().next().value;", /this test needs the value/],
  ])("%s", (statement, cause) => {
    const f = compiled(`(foreign, outer) => (x) => {\n${statement}\nreturn x; }`)((list) => list?.fill(0));
    for (const run of [() => jit(f)(1), () => vmap(f)(tensor([1, 2]))]) {
      expect(run).toThrow(cause);
      expect(run).toThrow(/^case\.js:2:\d+: .*(cond|whileLoop)/);
    }
    expect(compiled("(x) => x > 0 ? x : 0")(2)).toBe(2);
  });

  test("a catch does not hide it", () => {
    expect(() => jit(compiled("(x) => { try { while (x < 9) x *= 2; } catch {} return x; }"))(1)).toThrow(/whileLoop/);
  });

  test("a tensor with axes is no test", () => {
    expect(() => compiled("(x) => x > 0 ? 1 : 2")(tensor([1, 2]))).toThrow(/case\.js:1:\d+: .*use where/);
  });
});

test.each(["x * 2", "x + 1", "-x", "x > 0", "Math.sin(x)", "Float64Array.of(x)[0]"])(
  "%s on a tensor throws in code that was not rewritten, and names include",
  (expression) => {
    const f = compiled("(foreign) => (x) => foreign(x)")(original(`(x) => ${expression}`));
    expect(() => grad(f)(1)).toThrow(/include/);
  },
);

test("detectAnomalies passes a NaN that a branch throws away", () => {
  const f = compiled("(x) => x > 0 ? Math.sqrt(x) : 2 * x");
  expect(detectAnomalies(() => jit(grad(f))(-1)).item()).toBe(2);
});

describe("what is rewritten", () => {
  const byDirective = (text) => rewritten(text, { isIncluded: false })?.code;

  test("is a function or a file with the directive, and nothing else", () => {
    expect(byDirective('// "use cotangent"\nexport const f = (x) => x * 2;')).toBeUndefined();
    const code = byDirective('export const f = (x) => x * 2;\nexport function g(x) { "use cotangent"; return x * 3; }');
    expect(code).toContain("export const f = (x) => x * 2;");
    expect(code.match(/\.mul\(/g)).not.toBeNull();
    expect(byDirective('"use cotangent";\nexport const f = (x) => x * 2;')).not.toContain("(x) => x * 2;");
  });

  test("imports only cotangent", () => {
    expect(byDirective('"use cotangent";\nexport default 1;').match(/from "[^"]*"/g)).toEqual(['from "cotangent"']);
  });

  test("must parse, or the error has its place", () => {
    expect(() => rewritten("let x;\nx = (1 +;")).toThrow(/case\.js:2:9 cannot be rewritten/);
  });

  test("keeps a file's name as text", () => {
    const name = '"\n</script>\u2028`';
    expect(rewritten("export default (x) => x ? 1 : 2", { name }).code).not.toMatch(/<\/script>|\u2028|"\n</);
  });

  test("may be any TypeScript", () => {
    const { f } = compiledTypeScript(`
      enum Power { Square = 1 + 1, Cube }
      namespace Units { export const scale: number = 2 * 5; }
      interface Shape { area(): number }
      abstract class Base { abstract area(): number; declare tag: string; static count = 1 + 1; }
      class Disc extends Base implements Shape {
        constructor(private readonly r: number, public k = r * 0) { super(); }
        area(): number { return this.r! ** Power.Square + <number>this.k; }
      }
      const same = <T,>(x: T): T => x;
      export function f(x: number): number;
      export function f(this: void, x: number, y?: number): number {
        let total = same<number>(x) satisfies number;
        (total as number) *= Units.scale;
        return new Disc(total).area() + (y ?? Base.count);
      }`);
    expect([f(0.5), jit(grad(f))(0.5).item()]).toEqual([27, 100]);
  });
});
