// Run by mpiexec: every process compares what it gets with its row of the result of vmap, and prints what differs.
import * as ct from "cotangent";
import { mpi } from "cotangent/mpi";
import { agree, arrangements, DERIVATIVES, inputsFor, PROGRAMS } from "../collectives/programs.js";

const world = mpi();
const { rank, size } = world;
const inputs = inputsFor(size);
const own = inputs.map((x) => x.slice(rank));
const [parallel, named] = [world.parallel, ct.vmap].map((over) => (f) => over(f, { axisName: "i" }));
const wrong = [];
let compared = 0;

// The arrangements are taken in turn, unless there is the flag --all.
for (const [name, [row]] of Object.entries(PROGRAMS)) {
  const f = (x) => row(x, size);
  for (const [mode, derivative] of Object.entries(DERIVATIVES)) {
    const expected = named(derivative(f))(...inputs).slice(rank);
    const all = Object.entries(arrangements(derivative, f, parallel));
    const turn = (name.length + mode.length + size) % all.length;
    for (const [place, run] of process.argv.includes("--all") ? all : [all[turn]]) {
      compared++;
      if (!agree(run(...own), expected)) wrong.push(`${name}: ${mode}, ${place}`);
    }
  }
}

const pairs = [[size - 1, 0]];
for (const dtype of ["bool", "int32", "uint32", "float16", "bfloat16", "float32", "complex64"]) {
  const rows = ct
    .arange(size * 40_000)
    .mod(7)
    .reshape([size, 2, -1])
    .cast(dtype);
  const f = (x) => [ct.psum([x.T, x.slice(0, 3)], "i"), ct.allGather(x, "i"), ct.ppermute(x, "i", pairs)].flat();
  const expected = named(f)(rows);
  for (const [i, found] of [parallel(f), ct.jit(parallel(f))].flatMap((run) => run(rows.slice(rank))).entries()) {
    const wanted = expected[i % expected.length].slice(rank);
    compared++;
    if (found.dtype !== wanted.dtype || !found.equal(wanted).all().item()) wrong.push(`${dtype}: result ${i}`);
  }
}
console.log(JSON.stringify({ rank, size, wrong, hasCompared: compared > 100, threads: ct.getThreads() }));
