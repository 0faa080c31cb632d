// Draws the pattern of a Jacobian, with the pass that finds each entry. Then Newton's method solves a PDE with it.
import { styleText } from "node:util";
import { concat, jit, zeros } from "cotangent";
import { sparseJacobian, sparseSolve } from "cotangent/sparse";

/** Bratu's problem, -Δu = λ exp(u), with u = 0 around the unit square. */
function bratu(u, lambda) {
  const p = u.pad([
    [1, 1],
    [1, 1],
  ]);
  const curvature = p
    .slice(null, [1, -1])
    .diff(2, 0)
    .add(p.slice([1, -1]).diff(2, 1));
  return curvature.mul((u.shape[0] + 1) ** 2).add(u.exp().mul(lambda));
}

/** With λ unknown too, and the mean of u given. That adds a dense row and a dense column. */
const residuals = ({ u, lambda }) => concat([bratu(u, lambda).flatten(), u.mean().sub(0.3).reshape([1])]);
const start = (side) => ({ u: zeros([side, side], { dtype: "float64" }), lambda: zeros([], { dtype: "float64" }) });
const jacobian = sparseJacobian(residuals);

const INKS = ["red", "green", "yellow", "blue", "magenta", "cyan", "white"];

function draw({ shape: [height, width], rows, columns, passes, colors }) {
  const lines = Array.from({ length: height }, () => Array(width).fill("·"));
  for (const [k, pass] of passes.entries())
    lines[rows[k]][columns[k]] = styleText(INKS[pass % INKS.length], pass.toString(36));
  console.log(lines.map((line) => line.join(" ")).join("\n"));
  console.log(`${rows.length} entries of ${height * width}, colours ${colors}`);
}

draw(jacobian(start(5)));

const SIDE = 60;
const step = jit((state) => {
  const change = sparseSolve(jacobian(state), residuals(state));
  return { u: state.u.sub(change.slice([0, -1]).reshape([SIDE, SIDE])), lambda: state.lambda.sub(change.slice(-1)) };
});

let state = start(SIDE);
for (let i = 0; i < 6; i++) state = step(state);
console.log(
  `on ${SIDE} × ${SIDE}: lambda ${state.lambda.item().toFixed(4)}, largest residual ${residuals(state).abs().max().item().toExponential(1)}`,
);
