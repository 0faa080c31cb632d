import * as ct from "cotangent";
import { allGather, axisIndex, cond, jit, pmax, pmean, ppermute, psum, tensor, vmap } from "cotangent";
import { batches } from "cotangent/io";
import { mpi } from "cotangent/mpi";
import { odeint } from "cotangent/ode";
import * as optim from "cotangent/optim";
import { sparseJacobian } from "cotangent/sparse";
import { describe, expect, test } from "vitest";
import { launcherOf } from "../../src/mpi/launcher.js";
import { sendTogether } from "../../src/mpi/packing.js";
import { f64 } from "../support/values.js";
import { agree, arrangements, DERIVATIVES, inputsFor, PROGRAMS } from "./programs.js";

const named = (f, options) => vmap(f, { axisName: "i", ...options });

describe.each(Object.entries(PROGRAMS))("%s", (_, [row, whole]) => {
  test("under vmap, its derivatives are those of the function of all rows", () => {
    const inputs = inputsFor(3);
    for (const [mode, derivative] of Object.entries(DERIVATIVES)) {
      const expected = derivative(whole)(...inputs);
      for (const [place, f] of Object.entries(arrangements(derivative, (x) => row(x, 3), named)))
        expect(agree(f(...inputs), expected), `${mode}, ${place}`).toBe(true);
    }
  });

  test("in a world of one, they are the same", () => {
    const inputs = inputsFor(1);
    const parallel = (f) => mpi().parallel(f, { axisName: "i" });
    const found = DERIVATIVES.hvp(parallel((x) => row(x, 1)))(...inputs.map((x) => x.squeeze(0)));
    expect(agree(found, DERIVATIVES.hvp(whole)(...inputs).squeeze(0))).toBe(true);
  });
});

test.each([
  ["jet", (f) => (x, v) => ct.jet(f, [x], [[v, v, x]])[1].at(-1)],
  ["linearize", (f) => (x, v) => ct.linearize(f, [x])[1](v)],
  ["a transposed linearization", (f) => (x, v) => ct.linearTranspose(ct.linearize(f, [x])[1], [x])(v)[0]],
])("%s passes through", (_, derivative) => {
  const [x, v] = inputsFor(3);
  for (const name of ["psum", "allGather", "ppermute along a line", "scan"]) {
    const [row, whole] = PROGRAMS[name];
    expect(agree(named(derivative((y) => row(y, 3)))(x, v), derivative(whole)(x, v)), name).toBe(true);
  }
});

test("what all rows share can be read, and needs no axis in the result, through jit too", () => {
  const x = f64([1, 3]);
  expect(named((y) => y.mul(psum(y, "i").item()))(x).toArray()).toEqual([4, 12]);
  const shared = jit((y) => [psum(y, "i"), pmax(y, "i"), allGather(y, "i")]);
  expect(named(shared, { outAxes: null })(x).map((y) => y.toArray())).toEqual([4, 3, [1, 3]]);
});

test("a compiled function follows the axis that is bound at each call", () => {
  const f = jit((x) => psum(x, "i").add(axisIndex("i")));
  expect(mpi().parallel(f, { axisName: "i" })(f64(5)).item()).toBe(5);
  expect(named(f)(f64([1, 3])).toArray()).toEqual([4, 5]);
  expect(named(f)(f64([1, 1, 1])).toArray()).toEqual([3, 4, 5]);
  expect(() => f(f64(5))).toThrow(/psum: no axis is named "i" here; give/);
});

test("the tools that look inside see a collective", () => {
  const f = mpi().parallel(
    ct.grad((x) => psum(x.square(), "i")),
    { axisName: "i" },
  );
  expect(ct.explain(f, f64(3)).program).toMatch(/Collective.*"axis":"i"/);
  expect(ct.detectAnomalies(() => f(f64(3))).item()).toBe(6);
});

test("dtypes are those of sum and mean, and nothing overflows on the way", () => {
  const half = tensor([60000, 60000], { dtype: "float16" });
  const results = [
    named((x) => pmean(x, "i"))(half),
    named((x) => psum(x, "i"))(tensor([true, true])),
    named((x) => pmean(x, "i"))(tensor([2 ** 30, 2 ** 30], { dtype: "int32" })),
    named((x) => pmax(x, "i"))(tensor([Number.NaN, 1])),
    named((x) => ppermute(x, "i", [[1, 0]]))(tensor([true, true])),
  ];
  expect(results.map((x) => [x.dtype, ...x.data()])).toEqual([
    ["float16", 60000, 60000],
    ["int32", 2, 2],
    ["float32", 2 ** 30, 2 ** 30],
    ["float32", Number.NaN, Number.NaN],
    ["bool", 1, 0],
  ]);
});

test.each([
  ["a branch", (x) => cond(x.sum().greater(3), (y) => psum(y, "i"), ct.neg, x)],
  [
    "a loop",
    (x) =>
      ct.whileLoop(
        (y) => y.sum().less(9),
        (y) => y.add(pmean(y, "i")),
        x,
      ),
  ],
  ["a branch of an inner batch", vmap((x) => cond(x.mod(3).equal(1), (y) => psum(y, "i"), ct.neg, x))],
])("a collective in %s that only some rows run is an error", (_, f) => {
  for (const run of [named(f), jit(named(f))])
    expect(() =>
      run(
        f64([
          [1, 2],
          [3, 4],
        ]),
      ),
    ).toThrow(/(psum|pmean): it lies in a branch or a loop that only some rows/);
});

test.each([
  [(x) => psum(x, "j"), /psum: no axis is named "j" here, only "i"/],
  [(x) => psum(x), /psum: axisName is undefined; give a string/],
  [(x) => pmean(x, ["i", "i"]), /pmean: an axis is named twice/],
  [(x) => pmax(ct.complex(x, x), "i"), /pmax: .*complex/],
  [(x) => ppermute(x, "i"), /ppermute: pairs is undefined/],
  [(x) => ppermute(x, "i", [[0, 2]]), /pairs\[0\] is \[0, 2\].*below 2/],
  [
    (x) =>
      ppermute(x, "i", [
        [0, 1],
        [1, 1],
      ]),
    /1 is the destination of two pairs/,
  ],
  [(x) => vmap(ct.sin, { axisName: 1 })(x), /vmap: axisName is 1/],
  [(x) => mpi().parallel(mpi().parallel(ct.sin))(x), /the processes are an axis here already/],
])("bad input: %#", (f, message) => expect(() => named(f)(f64([1, 2]))).toThrow(message));

describe("a solver takes each row on its own", () => {
  const SOLVERS = {
    root: (f, x) => optim.root((y) => f(y).sub(x), x),
    fixedPoint: (f, x) => optim.fixedPoint((y) => f(y).div(9).add(x), x),
    cg: (f, x) => optim.cg(f, x),
    minimize: (f, x) => optim.minimize((y) => f(y).sub(x).square().sum(), x).x,
    leastSquares: (f, x) => optim.leastSquares((y) => f(y).sub(x), x).x,
    odeint: (f, x) => odeint((_, y) => f(y).neg(), x, [0, 1]),
    sparseJacobian: (f, x) => sparseJacobian(f)(x).values,
  };
  const x = f64([[1], [3]]);

  test.each(Object.entries(SOLVERS))("%s", (name, solve) => {
    const coupled = (y) => y.add(pmean(y, "i"));
    for (const f of [coupled, jit(coupled)])
      expect(() => named((row) => solve(f, row))(x)).toThrow(`${name}: its function calls a collective`);
    const scaled = (scale) => (y) => y.mul(scale);
    const expected = vmap((row) => solve(scaled(2), row))(x);
    expect(agree(named((row) => solve(scaled(pmean(row, "i")), row))(x), expected)).toBe(true);
    const alone = mpi().parallel((row) => solve(scaled(psum(2, "i")), row), { axisName: "i" })(x.slice(0));
    expect(agree(alone, expected.slice(0))).toBe(true);
  });
});

test.each([
  [{}, null],
  [{ SLURM_STEP_NUM_TASKS: "1", SLURM_PROCID: "0" }, null],
  [
    { PMI_RANK: "1", PMI_SIZE: "2" },
    { families: ["MPICH"], rank: 1, size: 2 },
  ],
  [
    { OMPI_COMM_WORLD_SIZE: "3", OMPI_COMM_WORLD_RANK: "0", PMIX_RANK: "0" },
    { families: ["Open MPI"], rank: 0, size: 3 },
  ],
  [
    { SLURM_STEP_NUM_TASKS: "4", SLURM_PROCID: "2" },
    { families: ["Open MPI", "MPICH"], rank: 2, size: 4 },
  ],
])("the launcher of %j", (env, launcher) => expect(launcherOf(env)).toEqual(launcher));

test("leaves of one element type travel as one message", () => {
  const sent = [];
  const results = sendTogether([Float32Array.of(1, 2), Int32Array.of(3), Float32Array.of(4)], 2, (message) => {
    sent.push([...message]);
    return message.constructor.of(...message, ...message.map((x) => -x));
  });
  expect(sent).toEqual([[1, 2, 4], [3]]);
  expect(results).toEqual([Float32Array.of(1, 2, -1, -2), Int32Array.of(3, -3), Float32Array.of(4, -4)]);
});

test("the shards of batches make up the whole ones, with the same positions", () => {
  const run = (shard) =>
    Array.from(batches(ct.arange(11), { batchSize: 5, key: ct.random.key(1), epochs: 2, shard }), ([x, at]) => [
      x.toArray(),
      at,
    ]);
  const parts = [0, 1, 2].map((rank) => run({ rank, size: 3 }));
  expect(parts[2].map(([, at], i) => [parts.flatMap((part) => part[i][0]), at])).toEqual(run());
  expect(parts.map((part) => part[0][0].length)).toEqual([1, 2, 2]);
  expect(() => run({ rank: 3, size: 3 })).toThrow(/batches: shard has rank 3 and size 3/);
});
