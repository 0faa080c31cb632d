// Times sparse derivatives, the sparse solve, Taylor mode and the Laplacian. Run `npm run build` first.
// Usage: node bench/structure.js [--python PATH]
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { eye, grad, hessian, hvp, jacrev, jet, jit, jvp, laplacian, ones, random, tree, vmap } from "../dist/index.js";
import { sparseJacobian, sparseSolve } from "../dist/sparse.js";
import { medians, once, shown } from "./timing.js";

const { values: flags } = parseArgs({
  options: { python: { type: "string" }, part: { type: "string" }, side: { type: "string" } },
});

const normal = (seed, shape, std = 1) => random.normal(random.key(seed), shape, { std });
const grid = (side) => random.uniform(random.key(0), [side, side], { dtype: "float64" });

function stencil(u) {
  const p = u.pad([
    [1, 1],
    [1, 1],
  ]);
  const neighbours = [
    p.slice([0, -2], [1, -1]),
    p.slice([2, null], [1, -1]),
    p.slice([1, -1], [0, -2]),
    p.slice([1, -1], [2, null]),
  ];
  return neighbours.reduce((total, each) => total.sub(each), u.mul(4));
}

function network(...widths) {
  const weights = widths.slice(1).map((width, i) => normal(i, [widths[i], width], widths[i] ** -0.5));
  return (x) => weights.reduce((h, w, i) => (i === 0 ? h : h.tanh()).matmul(w), x);
}

const PARTS = {
  jacobian() {
    const [u, f, jacobian] = [grid(Number(flags.side)), jit(stencil), jit(sparseJacobian(stencil))];
    const before = process.memoryUsage.rss();
    const first = once(() => jacobian(u));
    const megabytes = (1024 * process.resourceUsage().maxRSS - before) / 2 ** 20;
    const { colors } = jacobian(u);
    assert.ok(jacobian(u).matmul(u.flatten()).allClose(f(u).flatten()));
    const [value, later] = medians([() => f(u), () => jacobian(u)]);
    return `Jacobian of ${flags.side}²: ${colors} colours; first ${shown(first)} ms and ${shown(megabytes)} MB; later ${shown(later)} ms, which is ${shown(later / value / colors)} × colours × the function`;
  },
  solve() {
    const [a, b] = [sparseJacobian(stencil)(grid(300)), ones([90_000], { dtype: "float64" })];
    const [first, ...later] = [4, 3, 2, 1].map((factor) =>
      once(() =>
        sparseSolve(
          tree.map((x) => x.mul(factor), a),
          b,
        ),
      ),
    );
    const again = once(() => assert.ok(a.matmul(sparseSolve(a, b)).allClose(b)));
    return `sparseSolve of 300²: first ${shown(first)} ms; new values ${shown(later.sort((p, q) => p - q)[1])} ms; the same ones ${shown(again)} ms`;
  },
  jet() {
    const cases = {
      formula: [(x) => x.sin().exp().div(x.square().add(1)).tanh(), grid(100).flatten()],
      network: [network(32, 64, 64, 1), normal(9, [256, 32])],
    };
    return Object.entries(cases)
      .map(([name, [f, x]]) => {
        const compiled = jit((y, series) => jet(f, [y], [series]));
        const paths = [6, 8, 24].map((length) => Array.from({ length }, (_, k) => x.div(k + 1)));
        const [low, eighth, high] = medians(paths.map((series) => () => compiled(x, series)));
        return `jet of the ${name}: order 8 takes ${shown(eighth)} ms; order 24 takes ${shown(high / low)} × order 6`;
      })
      .join("\n");
  },
  laplacian() {
    const overAxes = (term) => vmap(term)(eye(50)).sum();
    const NESTINGS = {
      "jvp of jvp": (f) => (x) => overAxes((v) => jvp((y) => jvp(f, [y], [v])[1], [x], [v])[1]),
      hvp: (f) => (x) => overAxes((v) => hvp(f, x, v).dot(v)),
      hessian: (f) => (x) => hessian(f)(x).trace(),
      "jacrev of grad": (f) => (x) => jacrev(grad(f))(x).trace(),
    };
    return [
      [64, 1],
      [64, 64],
      [256, 1],
      [256, 64],
    ]
      .map(([width, points]) => {
        const [layers, x] = [network(50, width, width, width, 1), normal(9, [points, 50])];
        const compiled = [laplacian, ...Object.values(NESTINGS)].map((transform) =>
          jit(vmap(transform((y) => layers(y).sum()))),
        );
        assert.ok(compiled[0](x).allClose(compiled[1](x), { rtol: 1e-3, atol: 1e-4 }));
        const [own, ...others] = medians(compiled.map((f) => () => f(x)));
        const best = Math.min(...others);
        return `laplacian at width ${width} and ${points} points: ${shown(own)} ms, ${shown(best / own)}× as fast as ${Object.keys(NESTINGS)[others.indexOf(best)]}`;
      })
      .join("\n");
  },
};

if (flags.part) console.log(PARTS[flags.part]());
else {
  const script = fileURLToPath(import.meta.url);
  for (const part of [["jacobian", "--side", "300"], ["jacobian", "--side", "949"], ["solve"], ["jet"], ["laplacian"]])
    execFileSync(process.execPath, [script, "--part", ...part], { stdio: "inherit" });
  if (flags.python) {
    const {
      spsolve,
      formula,
      network: ofNetwork,
    } = JSON.parse(execFileSync(flags.python, [script.replace(/js$/, "py")], { encoding: "utf8" }));
    console.log(
      `SciPy's spsolve ${shown(spsolve)} ms; JAX's jet at order 8: formula ${shown(formula)} ms, network ${shown(ofNetwork)} ms`,
    );
  }
}
