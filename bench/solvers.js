// Times the solvers, and counts the classic problems that they solve. Run `npm run build` first.
// Usage: node bench/solvers.js [--python PATH] [--part NAME]
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import * as ct from "../dist/index.js";
import { odeint } from "../dist/ode.js";
import { leastSquares, minimize, root } from "../dist/optim.js";
import { PROBLEMS } from "../test/ode/problems.js";
import { CLASSIC_PROBLEMS, isSolved } from "../test/optim/classic-problems.js";
import { medians, once, shown } from "./timing.js";

const { values: flags } = parseArgs({
  options: { python: { type: "string" }, part: { type: "string" }, serve: { type: "boolean" } },
});
const script = fileURLToPath(import.meta.url);
const dtype = "float64";
const f64 = (values) => ct.tensor(values, { dtype });
const noise = (seed, shape, std = 1) => ct.random.normal(ct.random.key(seed), shape, { dtype, std });

/** What the same part of solvers.py gives, if there is a Python. */
const peer = (input) =>
  flags.python &&
  JSON.parse(execFileSync(flags.python, [script.replace(/js$/, "py"), flags.part], { input: JSON.stringify(input) }));

function timed(run) {
  let result;
  const time = once(() => {
    result = run();
  });
  return [result, shown(time)];
}

const PARTS = {
  bratu() {
    const n = 120;
    const curvature = (u, axis) => u.pad([0, 1].map((each) => (each === axis ? [1, 1] : [0, 0]))).diff(2, axis);
    const residual = (rate) => (u) =>
      curvature(u, 0)
        .add(curvature(u, 1))
        .mul((n + 1) ** 2)
        .add(u.exp().mul(rate));
    const peak = (rate) => root(residual(rate), ct.zeros([n, n], { dtype })).slice(n / 2, n / 2);
    const [[, first], [slope, second]] = [timed(() => peak(f64(5))), timed(() => ct.grad(peak)(f64(5)).item())];
    const difference =
      peak(f64(5.0001))
        .sub(peak(f64(4.9999)))
        .item() / 2e-4;
    return `Bratu on ${n}²: ${first} ms; its derivative ${second} ms, within ${Math.abs(slope / difference - 1).toExponential(0)} of finite differences`;
  },
  smoothing() {
    const y = ct
      .linspace(0, 9, 20_000, { dtype })
      .sin()
      .add(noise(0, [20_000], 0.1));
    const [fit, time] = timed(() => leastSquares((x) => [x.add(x.pow(3)).sub(y), x.diff().mul(30)], ct.zerosLike(y)));
    assert.ok(fit.converged);
    return `A sparse fit of 20,000 unknowns: ${time} ms, ${fit.iterations} iterations`;
  },
  bundle() {
    return [
      [4, 300],
      [12, 284],
    ]
      .map(([views, count]) => {
        const seen = Array.from({ length: 4 * count }, (_, i) => [(i + (i >> 2)) % views, i >> 2]);
        const [camera, point] = [0, 1].map((side) => seen.map((pair) => pair[side]));
        const project = ({ cameras, points }) => {
          const [poses, p] = [cameras.take(camera), points.take(point)];
          const angle = poses.slice(null, [0, 3]).square().sum(1, { keepDims: true }).sqrt();
          const axis = poses.slice(null, [0, 3]).div(angle);
          const along = axis.mul(axis.mul(p).sum(1, { keepDims: true }));
          const turned = p.sub(along).mul(angle.cos()).add(ct.cross(axis, p).mul(angle.sin())).add(along);
          const q = turned.add(poses.slice(null, [3, 6]));
          return q
            .slice(null, [0, 2])
            .div(q.slice(null, [2, 3]))
            .mul(500);
        };
        const truth = { cameras: noise(0, [views, 6], 0.4).add([0, 0, 0, 0, 0, 8]), points: noise(1, [count, 3]) };
        const pixels = project(truth).add(noise(2, [seen.length, 2], 0.5));
        const start = ct.tree.map((x) => x.add(noise(3, x.shape, 0.05)), truth);
        const run = () => leastSquares((x) => project(x).sub(pixels), start);
        const [[fit, first], [later]] = [timed(run), medians([run])];
        assert.ok(fit.converged);
        const theirs = peer({ camera, point, ...ct.tree.map((x) => x.toArray(), { ...start, pixels }) });
        const ours = `Bundle adjustment of ${6 * views + 3 * count} unknowns, ${views} cameras: first ${first} ms, later ${shown(later)} ms, to ${fit.value.toFixed(4)}`;
        return theirs ? `${ours}; SciPy ${shown(theirs.time)} ms, to ${theirs.value.toFixed(4)}` : ours;
      })
      .join("\n");
  },
  ode() {
    return ["lotkaVolterra", "arenstorf"]
      .map((name) => {
        const { slope, parameters, start, times } = PROBLEMS[name];
        const loss = (p, y0) => odeint(slope(p), y0, times, { rtol: 1e-8, atol: 1e-8 }).sin().sum();
        const [compiled, inputs] = [[loss, ct.valueAndGrad(loss)].map((f) => ct.jit(f)), [parameters, start].map(f64)];
        const ours = medians(compiled.map((f) => () => f(...inputs)));
        const theirs = peer({ name, parameters, start, times });
        if (theirs) assert.ok(compiled[1](...inputs)[1].allClose(theirs.gradient, { rtol: 1e-2 }));
        return `${name}: value, and with the gradient: ${ours.map(shown).join(" and ")} ms${theirs ? `; JAX ${theirs.times.map(shown).join(" and ")}` : ""}`;
      })
      .join("\n");
  },
  fits() {
    const t = ct.linspace(0, 4, 30, { dtype });
    const shares = ct.linspace(0, 1, 1000, { dtype }).reshape([-1, 1]);
    const ys = t
      .mul(shares.add(0.5))
      .neg()
      .exp()
      .mul(shares.add(1).mul(2))
      .add(noise(0, [1000, 30], 0.02));
    const residuals = (y) => (p) => t.mul(p.rate).exp().mul(p.size).sub(y);
    return Object.entries({
      leastSquares: (y) => leastSquares(residuals(y), { size: 1, rate: 0 }).x.rate,
      minimize: (y) => minimize((p) => residuals(y)(p).square().sum(), { size: 1, rate: 0 }).x.rate,
    })
      .map(([name, fit]) => {
        const mapped = ct.jit(ct.vmap(fit));
        const [[rates, first], [later]] = [timed(() => mapped(ys)), medians([() => mapped(ys)])];
        const [each, loop] = timed(() => ct.unstack(ys).map(fit));
        assert.ok(rates.allClose(ct.stack(each)));
        return `1,000 fits by ${name}: under jit(vmap) first ${first} ms, later ${shown(later)} ms; in a loop ${loop} ms`;
      })
      .join("\n");
  },
  classic() {
    const cases = Object.entries(CLASSIC_PROBLEMS).flatMap(([name, [residuals, start, ...minima]]) =>
      [1, 10, 100].map((factor) => ({
        name,
        residuals,
        minima,
        factor,
        start: start.map((x) => (start.some(Boolean) || factor === 1 ? x * factor : factor)),
      })),
    );
    const values = {
      leastSquares: cases.map(({ residuals, start }) => leastSquares(residuals, f64(start)).value),
      minimize: cases.map(({ residuals, start }) => minimize((x) => residuals(x).square().sum(), f64(start)).value),
      ...peer({ server: [process.execPath, script, "--serve"], cases }),
    };
    return Object.entries(values)
      .map(([solver, found]) => {
        const missed = cases.filter(({ minima }, i) => !isSolved(Number(found[i]), minima));
        return `${solver} solves ${cases.length - missed.length} of ${cases.length}, and misses ${missed.map(({ name, factor }) => `${name} ×${factor}`).join("; ")}`;
      })
      .join("\n");
  },
};

if (flags.serve) {
  // So that SciPy gets the very same residuals and Jacobians.
  const compiled = Object.fromEntries(
    Object.entries(CLASSIC_PROBLEMS).map(([name, [f]]) => [name, ct.jit((x) => [f(x), ct.jacfwd(f)(x)])]),
  );
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...x] = line.split(";");
    console.log(
      compiled[name](f64(x.map(Number)))
        .map((part) => part.data().join(" "))
        .join(";"),
    );
  }
} else if (flags.part) console.log(PARTS[flags.part]());
else
  for (const part of Object.keys(PARTS))
    execFileSync(process.execPath, [script, "--part", part, ...process.argv.slice(2)], { stdio: "inherit" });
