// Run by mpiexec with two processes and the name of a fault. None may hang, or print "survived" in both.
import { execFileSync } from "node:child_process";
import * as ct from "cotangent";
import { allGather, grad, jit, ones, pmax, ppermute, psum } from "cotangent";
import { mpi } from "cotangent/mpi";

const [fault] = process.argv.slice(2);
const isOdd = (process.env.PMI_RANK ?? process.env.OMPI_COMM_WORLD_RANK) === "1";
const fail = () => {
  throw new Error("the disk is full");
};
if (fault === "early" && isOdd) fail();
if (fault === "absent" && isOdd) process.exit(0);

const parallel = (f) => mpi().parallel(f, { axisName: "i" });
const x = ones([2]);
const sum = parallel((y) => psum(y, "i"));

const FAULTS = {
  shape: () => sum(ones([isOdd ? 3 : 2])),
  dtype: () => jit(sum)(x.cast(isOdd ? "int32" : "float32")),
  keys: () => sum(isOdd ? { b: x, a: x } : { a: x, b: x }),
  "many leaves": () => sum(Array.from({ length: 500 }, (_, i) => ones([isOdd && i === 300 ? 7 : 2]))),
  order: () => parallel(() => (isOdd ? [psum, allGather] : [allGather, psum]).map((f) => f(x, "i")))(),
  pairs: () => parallel(() => ppermute(x, "i", [isOdd ? [0, 1] : [1, 0]]))(),
  derivative: () => parallel(grad((y) => [psum(y, "i"), psum(y.mul(2), "i")][Number(isOdd)].sum()))(x),
  examples: () =>
    parallel(ct.vmap((y) => ct.cond(y.equal(Number(isOdd)), (z) => psum(z, "i"), ct.neg, y)))(ct.arange(2)),
  branch: () =>
    parallel(() =>
      ct.cond(
        ct.axisIndex("i").equal(0),
        (y) => psum(y, "i"),
        (y) => psum(y.neg(), "i"),
        x,
      ),
    )(),
  steps() {
    const loop = (count) =>
      ct.whileLoop(
        ([i]) => i.less(count),
        ([i, y]) => [i.add(1), psum(y, "i")],
        [0, x],
      );
    jit(parallel((counts) => counts.map(loop)))(isOdd ? [1, 2] : [2, 1]);
  },
  exception: () => parallel(() => (isOdd ? fail() : psum(x, "i")))(),
  rejection: () =>
    isOdd ? new Promise(() => setTimeout(() => Promise.reject(new Error("the disk is full")))) : sum(x),
  caught() {
    try {
      FAULTS.exception();
    } catch (error) {
      if (!isOdd) throw error;
    }
    sum(x);
  },
  busy() {
    sum(x);
    if (isOdd) fail();
    for (;;);
  },
  ended: () => isOdd || sum(x),
  killed() {
    sum(x);
    if (isOdd) process.kill(process.pid, "SIGKILL");
    sum(x);
  },
  early: () => sum(x),
  absent: () => sum(x),

  // These are no faults.
  "unused, or equal to another, in one process"() {
    const f = (y) => {
      const [a, b] = [psum(y, "i"), psum(isOdd ? y : y.mul(3), "i")];
      const unusedByOne = pmax(y, "i");
      return isOdd ? a.add(b) : a.add(b).mul(unusedByOne);
    };
    if (`${jit(parallel(f))(x).toArray()}` !== "6,6") fail();
  },
  "a child process"() {
    execFileSync(process.execPath, ["--input-type=module", "-e", 'import "cotangent/mpi"']);
    sum(x);
  },
};

await FAULTS[fault]();
console.log("survived");
