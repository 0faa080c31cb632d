// Run by mpiexec, with a count and a seed. The programs meet kinks, ties and NaN in some processes and not in others, which must
// neither part their calls nor change a derivative from that under vmap.
import * as ct from "cotangent";
import { mpi } from "cotangent/mpi";
import fc from "fast-check";
import { arrangements, DERIVATIVES } from "../collectives/programs.js";

const { rank, size, parallel } = mpi();
const spread = (x) => x.broadcastTo([2]);
const OPERATIONS = {
  psum: (a) => ct.psum(a, "i"),
  pair: (a, b) => ct.sub(...ct.pmean([a, b.slice(0)], "i")),
  pmax: (a) => ct.pmax(a, "i"),
  // As the manual says, a norm and its square are not one across a collective. Adding 0 parts them under vmap too.
  last: (a) => ct.allGather(a.add(0), "i").slice(-1),
  send: (a) => ct.ppermute(a.add(0), "i", [[0, size - 1]]),
  add: (a, b) => a.add(b),
  mul: (a, b) => a.mul(b),
  square: (a) => a.square(),
  sqrt: (a) => a.sqrt(),
  abs: (a) => a.abs(),
  relu: (a) => a.relu(),
  norm: (a) => spread(a.norm()),
  where: (a, b) => ct.where(b.greater(0), a, b),
  guarded: (a) => ct.where(a.greater(0), a.sqrt(), 0),
  scalar: (a, b) => spread(ct.where(b.slice(0).greater(0), a.slice(1).sqrt(), 1)),
  first: (a) => ct.where(ct.axisIndex("i").equal(0), a, 0),
  cond: (a, b) => ct.cond(b.sum().greater(0), ct.cos, ct.onesLike, a),
};

const steps = fc.array(fc.tuple(fc.constantFrom(...Object.keys(OPERATIONS)), fc.nat(3)), {
  minLength: 3,
  maxLength: 7,
});
const point = fc.array(fc.constantFrom(0, 0, 1, -1, 0.5), { minLength: 2 * size, maxLength: 2 * size });
const [numRuns, seed] = process.argv.slice(2).map(Number);
const rowsOf = (values) => ct.tensor(values, { shape: [size, 2], dtype: "float64" });
const directions = [1, 2].map((phase) => rowsOf(Array.from({ length: 2 * size }, (_, i) => Math.cos(i + phase))));
const same = (a, b) =>
  Number.isFinite(a) && Number.isFinite(b)
    ? Math.abs(a - b) <= 1e-9 * (1 + Math.abs(b))
    : Number.isFinite(a) === Number.isFinite(b);
const wrong = [];

for (const [program, values, choice] of fc.sample(fc.tuple(steps, point, fc.noBias(fc.nat(4))), { numRuns, seed })) {
  const f = (x) => {
    const all = [x];
    for (const [name, back] of program) all.unshift(OPERATIONS[name](all[0], all[back % all.length]));
    return all[0];
  };
  const inputs = [rowsOf(values), ...directions];
  for (const [mode, derivative] of Object.entries(DERIVATIVES)) {
    const expected = derivative(ct.vmap(f, { axisName: "i" }))(...inputs)
      .slice(rank)
      .data();
    const [place, run] = Object.entries(arrangements(derivative, f, (g) => parallel(g, { axisName: "i" })))[choice];
    const found = run(...inputs.map((x) => x.slice(rank))).data();
    if (!found.every((value, i) => same(value, expected[i])))
      wrong.push(`${program.join(" ")} at ${values}: ${mode}, ${place}: ${found} for ${expected}`);
  }
}
if (wrong.length > 0) throw new Error(wrong.join("\n"));
