// Classic initial value problems, as functions of their parameters. `reference.py` solves the same with SciPy.
import { stack, unstack } from "cotangent";

const onParts = (slope) => (p) => (t, y) => stack(slope(unstack(p), unstack(y), t));

export const PROBLEMS = {
  lotkaVolterra: {
    slope: onParts(([a, b, c, d], [u, v]) => [u.mul(a.sub(b.mul(v))), v.mul(d.mul(u).sub(c))]),
    parameters: [1.5, 1, 3, 1],
    start: [1, 1],
    times: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10],
    method: "dopri5",
  },
  arenstorf: {
    slope: onParts(([mu], [x, y, vx, vy]) => {
      const rest = mu.neg().add(1);
      const [earth, moon] = [x.add(mu), x.sub(rest)];
      const [near, far] = [earth, moon].map((dx) => dx.square().add(y.square()).pow(-1.5));
      const [a, b] = [near.mul(rest), far.mul(mu)];
      return [vx, vy, x.add(vy.mul(2)).sub(a.mul(earth)).sub(b.mul(moon)), y.sub(vx.mul(2)).sub(a.add(b).mul(y))];
    }),
    parameters: [0.012277471],
    start: [0.994, 0, 0, -2.0015851063790824],
    times: [0, 4, 8, 12, 16],
    method: "dopri5",
  },
  robertson: {
    slope: onParts(([k1, k2, k3], [a, b, c]) => {
      const [slow, fast, back] = [k1.mul(a), k2.mul(b.square()), k3.mul(b).mul(c)];
      return [back.sub(slow), slow.sub(back).sub(fast), fast];
    }),
    parameters: [0.04, 3e7, 1e4],
    start: [1, 0, 0],
    times: [0, 0.4, 40, 4000, 400000],
    method: "stiff",
  },
  vanDerPol: {
    slope: onParts(([mu], [x, v]) => [v, mu.mul(x.square().neg().add(1)).mul(v).sub(x)]),
    parameters: [1000],
    start: [2, 0],
    times: [0, 500, 1000, 2000, 3000],
    method: "stiff",
  },
};
