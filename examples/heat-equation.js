// Finds the diffusivity of a plate from its final temperatures. Each process has a strip of the grid, and trades edges with its
// neighbours at every step: mpiexec -n 3 node examples/heat-equation.js
import { arange, axisIndex, concat, grad, jit, jvp, ppermute, psum, scan } from "cotangent";
import { mpi } from "cotangent/mpi";

const [SIDE, STEPS, TRUTH] = [120, 200, 0.2];
const world = mpi();
if (SIDE % world.size !== 0)
  throw new Error(`The grid has ${SIDE} rows; start a number of processes that divides that`);
const log = world.rank === 0 ? console.log : () => {};
const rows = SIDE / world.size;
const down = Array.from({ length: world.size - 1 }, (_, i) => [i, i + 1]);
const up = down.map((pair) => pair.toReversed());

/** A strip with no neighbour receives zeros, which is the temperature of the plate's rim. */
function laplacian(u) {
  const [above, below] = [ppermute(u.slice([-1, null]), "strip", down), ppermute(u.slice([0, 1]), "strip", up)];
  const [tall, wide] = [
    concat([above, u, below]),
    u.pad([
      [0, 0],
      [1, 1],
    ]),
  ];
  const neighbours = [
    tall.slice([0, -2]),
    tall.slice([2, null]),
    wide.slice(null, [0, -2]),
    wide.slice(null, [2, null]),
  ];
  return neighbours.reduce((sum, each) => sum.add(each)).sub(u.mul(4));
}

function finalTemperatures(diffusivity) {
  const bump = (position, centre) => position.sub(centre).div(12).square().neg().exp();
  const [y, x] = [rows, SIDE].map((count) => arange(count, { dtype: "float64" }));
  const start = bump(y.add(axisIndex("strip").mul(rows)), 55).outer(bump(x, 70));
  return scan((u) => [u.add(laplacian(u).mul(diffusivity)), null], start, null, { length: STEPS })[0];
}

const parallel = (f) => jit(world.parallel(f, { axisName: "strip" }));
const observed = parallel(finalTemperatures)(TRUTH);
const ownError = (diffusivity) => finalTemperatures(diffusivity).sub(observed).square().sum();

// Each process has its own copy of the diffusivity, and gets the slope of the whole error by that. Their sum is the slope by all.
const shared = (f) => (diffusivity) => psum(grad(f)(diffusivity), "strip");
const newtonStep = parallel((diffusivity) => {
  const [slope, curvature] = jvp(shared(ownError), [diffusivity], [1]);
  return diffusivity.sub(slope.div(curvature));
});

log(`A grid of ${SIDE} by ${SIDE}; strips: ${world.size}`);
let diffusivity = 0.1;
for (let i = 1; i <= 5; i++) {
  diffusivity = newtonStep(diffusivity).item();
  log(`step ${i}: diffusivity ${diffusivity.toFixed(6)}`);
}
