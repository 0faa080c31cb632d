import * as ct from "cotangent";
import { grad, hessian, jacfwd, jit, tree, vmap } from "cotangent";
import { jacobianSparsity, SparseMatrix, sparseHessian, sparseJacobian } from "cotangent/sparse";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { expectClose, f32, f64, i32, noise } from "../support/values.js";
import { cubeWith, stencil } from "./support.js";

const x = noise([40]);
const chain = (y) => y.sin().diff();
const arrowhead = (y) => y.slice(0).mul(y.sin().sum());

describe("colours", () => {
  test.each([
    ["a diagonal", ct.sin, 1],
    ["a band", chain, 2],
    ["a dense row", (y) => y.square().sum(), 1],
    ["a dense column", (y) => y.slice(0).mul(x), 1],
    ["a dense row and a dense column", grad(arrowhead), 3],
    ["three of each", (y) => ct.concat([noise([3, 40]).dot(y), y.add(noise([40, 3], 2).dot(y.slice([0, 3])))]), 7],
    ["a dense matrix", (y) => y.softmax(), 40],
    ["a constant", () => x, 0],
  ])("%s takes few", (_, f, colors) => {
    const found = sparseJacobian(f)(x);
    expect(found.colors).toBe(colors);
    expectClose(found.toDense(), jacfwd(f)(x).reshape(found.shape));
  });

  test("a five-point stencil takes at most 7, also on a torus", () => {
    const wrapped = (u) => [0, 1].reduce((total, axis) => total.add(u.roll(1, axis)).add(u.roll(-1, axis)), u);
    for (const f of [stencil, wrapped]) expect(sparseJacobian(f)(ct.zeros([60, 60])).colors).toBeLessThanOrEqual(7);
  });

  test("an arrowhead Hessian takes 2, whichever end its point is at", () => {
    for (const f of [arrowhead, (y) => arrowhead(y.flip())]) {
      const found = sparseHessian(f)(x);
      expect(found.colors).toBe(2);
      expectClose(found.toDense(), hessian(f)(x));
    }
  });

  test("every entry of any pattern is recovered", () => {
    const sizes = fc.integer({ min: 1, max: 45 });
    const recovers = (m, n, density, heavy, seed) => {
      const weight = (size, salt) =>
        noise([size], seed + salt)
          .greater(1 - heavy)
          .where(30, 1);
      const mask = (rows, columns) =>
        noise([rows, columns], seed)
          .abs()
          .less(ct.outer(weight(rows, 1), weight(columns, 2)).mul(density));
      const [a, square] = [
        [m, n],
        [n, n],
      ].map((shape) => mask(...shape).where(noise(shape, seed + 3), 0));
      const point = noise([n]);
      expect(
        sparseJacobian((y) => a.dot(y))(point)
          .toDense()
          .toArray(),
      ).toEqual(a.toArray());
      expectClose(sparseHessian((y) => y.dot(square.dot(y)))(point).toDense(), square.add(square.T));
    };
    fc.assert(
      fc.property(sizes, sizes, fc.constantFrom(0.02, 0.1, 0.9), fc.constantFrom(0, 0.2), fc.nat(999), recovers),
      { seed: 1, numRuns: 25 },
    );
  });
});

describe("under transforms", () => {
  const J = sparseJacobian((y, scale) => chain(y.mul(scale)));
  const dense = jacfwd((y, scale) => chain(y.mul(scale)));

  test("a matrix keeps all its members through jit", () => {
    const [eager, compiled] = [J, jit(J)].map((f) => f(x, 2));
    for (const found of [compiled, jit((a) => a)(eager)]) {
      expect(found).toBeInstanceOf(SparseMatrix);
      expect([found.shape, found.rows, found.columns, found.colors]).toEqual([[39, 40], eager.rows, eager.columns, 2]);
      expectClose(found.values, eager.values);
    }
    expect(tree.leaves(eager)).toEqual([eager.values]);
  });

  test("vmap gives a batch of values", () => {
    const mapped = (f) => vmap(f)(ct.stack([x, x.neg()]), f64([2, 3]));
    expectClose(mapped(J).toDense(), mapped(dense));
    expectClose(mapped(J).transpose().matmul(x.diff()), mapped(dense).mT.matmul(x.diff()));
  });

  test("it is differentiable by its input, and by a parameter that is 0", () => {
    const loss =
      (f) =>
      ({ y, scale }) =>
        f(y, scale)
          .mul(noise([39, 40]))
          .sum();
    const point = { y: x, scale: x.greater(0).where(x, 0) };
    const [found, expected] = [(y, scale) => J(y, scale).toDense(), dense].map((f) => grad(loss(f))(point));
    expectClose(found.y, expected.y);
    expectClose(found.scale, expected.scale);
  });

  test("it can be the carry of a scan", () => {
    const [last] = ct.scan((_, scale) => [J(x, scale), null], J(x, 1), f64([2, 3]));
    expectClose(last.toDense(), dense(x, 3));
  });
});

test("each call sees what the function captures by then, and finds a pattern only when that matters", () => {
  let [factors, indices] = [f64([0.5, 0, 0]), i32([0, 1, 2])];
  const f = (y) => y.take(indices).mul(factors);
  const J = sparseJacobian(f);
  const check = () => {
    const found = J(f64([1, 2, 3]));
    expectClose(found.toDense(), jacfwd(f)(f64([1, 2, 3])));
    return found.rows;
  };
  const first = check();
  factors = f64([1.5, 0, 0]);
  expect(check()).toBe(first);
  factors = f64([0, 1.5, 2.5]);
  expect([...check()]).toEqual([1, 2]);
  indices = i32([0, 0, 0]);
  check();
});

test("an infinite slope spoils no other entry", () => {
  const f = (y) => y.sqrt().diff();
  const found = sparseJacobian(f)(f64([0, 1, 4]));
  expect(found.values.toArray()).toEqual([-Infinity, 0.5, -0.5, 0.25]);
});

test("values have the dtype of the function", () => {
  const dtypes = ["float16", "float32", "float64"];
  expect(dtypes.map((dtype) => sparseJacobian(chain)(x.cast(dtype)).values.dtype)).toEqual(dtypes);
  expect(sparseJacobian(({ a, b }) => a.mul(b))({ a: f32([2]), b: 3 }).values.toArray()).toEqual([3, 2]);
});

test("an effect happens once a call, whatever the passes", () => {
  let calls = 0;
  const J = sparseJacobian((y) => {
    ct.debugCallback(() => calls++, y);
    return grad(arrowhead)(y);
  });
  J(x);
  J(x);
  expect(calls).toBe(2);
});

test.each([["forward"], ["backward"]])("a primitive with only a %s rule gets passes of that kind", (rule) => {
  const cube = cubeWith(rule);
  for (const shape of [(y) => y.sum(), (y) => y.slice(0).mul(y)]) {
    const f = (y) => shape(cube(y));
    const expected = jacfwd((y) => shape(y.pow(3)))(x).reshape([-1, 40]);
    for (const options of [{}, { pattern: jacobianSparsity(f, x) }])
      expectClose(sparseJacobian(f, options)(x).toDense(), expected);
  }
});

test("a Hessian that a custom rule makes lopsided is still the dense one", () => {
  const skewed = ct.customVjp((y) => [y.square().sum(), (g) => [y.add(y.roll(1).mul(3)).mul(g)]]);
  expectClose(sparseHessian(skewed)(x).toDense(), hessian(skewed)(x));
});

describe("a given pattern", () => {
  const pattern = { shape: [2, 3], rows: [1, 0, 0, 1, 1], columns: [2, 0, 1, 1, 2] };
  const point = f64([1, 2, 3]);

  test("may be in any order, and lets the function read values", () => {
    const f = (y) => (y.sum().item() > 0 ? chain(y) : y.diff());
    const found = sparseJacobian(f, { pattern })(point);
    expect([[...found.rows], [...found.columns], found.colors]).toEqual([[0, 0, 1, 1], [0, 1, 1, 2], 2]);
    expectClose(found.toDense(), jacfwd(chain)(point));
  });

  test("may be smaller than what can be found", () => {
    const diagonal = { shape: [3, 3], rows: [0, 1, 2], columns: [0, 1, 2] };
    const f = (y) => ct.fft.ifft(ct.fft.fft(y)).real().square();
    for (const dtype of ["float32", "float64"])
      expectClose(jit(sparseJacobian(f, { pattern: diagonal }))(point.cast(dtype)).values, [2, 4, 6], 1e-6);
    expectClose(sparseHessian((y) => f(y).sum(), { pattern: diagonal })(point).values, [2, 2, 2]);
  });

  test.each([
    ["that shares a colour", (y) => chain(y).add(y.flip().slice([0, 2]).mul(1e-3)), pattern],
    ["in a row that is listed as empty", chain, { shape: [2, 3], rows: [0, 0], columns: [0, 1] }],
    ["where none is listed", chain, { shape: [2, 3], rows: [], columns: [] }],
    ["in a dense row", (y) => y.square().sum(), { shape: [1, 3], rows: [0, 0], columns: [0, 1] }],
  ])("is refused if it lacks an entry %s", (_, f, given) => {
    const J = sparseJacobian(f, { pattern: given });
    for (const g of [J, jit(J)])
      expect(() => g(point)).toThrow(/sparseJacobian: the derivative has a nonzero outside the given pattern/);
  });

  test.each([
    [{ ...pattern, shape: [3, 3] }, /the pattern has the shape \[3, 3\], but the derivative has \[2, 3\]/],
    [{ ...pattern, shape: [2, 9] }, /the pattern has the shape \[2, 9\]/],
    [{ ...pattern, shape: [2, 2] }, /columns\[0\] is 2, which is out of range/],
    [{ ...pattern, rows: [0, 0, 0, 0, 0.5] }, /rows\[4\] is 0.5/],
    [{ ...pattern, rows: [0] }, /1 rows and 5 columns/],
    [{ ...pattern, shape: [1e9, 1e9] }, /limit/],
    [ct.eye(3), /give \{ shape: \[height, width\], rows, columns \}/],
  ])("is refused if it does not fit: %#", (given, message) => {
    expect(() => sparseJacobian(chain, { pattern: given })(point)).toThrow(message);
  });

  test("of a Hessian must be symmetric", () => {
    expect(() => sparseHessian(ct.sum, { pattern: { shape: [2, 2], rows: [1], columns: [0] } })).toThrow(
      /not symmetric/,
    );
  });
});

describe("SparseMatrix", () => {
  const a = new SparseMatrix({ shape: [2, 3], rows: [1, 0, 1], columns: [2, 1, 2] }, f64([1, 5, 2]));
  const dense = f64([0, 5, 0, 0, 0, 3], [2, 3]);

  test("sorts its entries, and sums those that repeat", () => {
    expect([a.values.toArray(), a.toDense().toArray(), a.colors]).toEqual([[5, 3], dense.toArray(), undefined]);
  });

  test("multiplies as the dense one does", () => {
    for (const shape of [[3], [3, 2], [4, 3, 2]]) expectClose(a.matmul(noise(shape)), dense.matmul(noise(shape)));
    expectClose(a.transpose().matmul([1, 2]), [0, 5, 6]);
  });

  test("has a gradient with its own entries", () => {
    const slope = grad((m) => m.matmul([1, 2, 3]).sum())(a);
    expect(slope.toDense().toArray()).toEqual([
      [0, 2, 0],
      [0, 0, 3],
    ]);
  });

  test("does not change with the arrays that it shows", () => {
    const own = new SparseMatrix({ shape: [1, 7], rows: [0], columns: [6] }, [2]);
    own.columns[0] = 0;
    expect(own.toDense().slice(0, 6).item()).toBe(2);
  });

  test.each([
    [() => a.matmul([1, 2]), /matmul: the matrix is \[2, 3\] and b is/],
    [() => new SparseMatrix(a, [1]), /SparseMatrix: the values are float32\[1\]; give one for each of the 2 entries/],
    [() => tree.map(ct.sum, a).toDense(), /toDense: the matrix's values are/],
    [() => new SparseMatrix({ shape: [1e5, 1e5], rows: [], columns: [] }, []).toDense(), /toDense: .*limit/],
  ])("refuses %s", (call, message) => expect(call).toThrow(message));
});

describe("the check of a given pattern", () => {
  const diagonal = (n) => ({ shape: [n, n], rows: [...Array(n).keys()], columns: [...Array(n).keys()] });

  test.each([(f) => f, jit])("judges each row by its own size", (wrap) => {
    const f = (u) => u.mul([1e6, 1, 1]).add(u.roll(1, 0).mul([0, 2, 2]));
    expect(() => wrap(sparseJacobian(f, { pattern: diagonal(3) }))(f32([1, 2, 3]))).toThrow(
      /outside the given pattern/,
    );
  });

  test.each([(f) => f, jit])("does not take terms that cancel for a missing entry", (wrap) => {
    const [f, u] = [(y) => y.div(y.square().add(1e-6).sqrt()), ct.linspace(0.01, 30, 5000)];
    expectClose(
      wrap(sparseJacobian(f, { pattern: diagonal(5000) }))(u).values,
      ct.jvp(f, [u], [ct.onesLike(u)])[1],
      1e-5,
    );
  });
});

test("a compiled function is differentiable by the zeros that shaped its pattern", () => {
  const [w, u] = [f64([0, 1, 0]), f64([1, 2, 3])];
  const f = jit((y) => sparseJacobian((v) => v.square().mul(w))(y).values.sum());
  f(u);
  const tape = new ct.GradientTape();
  tape.watch(w);
  expect(
    tape
      .gradient(
        tape.record(() => f(u)),
        w,
      )
      .toArray(),
  ).toEqual([2, 4, 6]);
});

test("matrices with one pattern are trees of one structure", () => {
  const a = sparseJacobian(ct.square)(f32([1, 2, 3]));
  expect(tree.map(ct.add, a, new SparseMatrix(a, [1, 1, 1])).values.toArray()).toEqual([3, 5, 7]);
  expect(() => tree.map(ct.add, a, sparseJacobian(chain)(x))).toThrow(/78 entries.*3 entries/);
});
