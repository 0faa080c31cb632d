// The test problems of Moré, Garbow and Hillstrom (ACM TOMS 7, 1981), with their standard starts and published minima.
// Left out are the four long fits to measured data, of which three are among NIST's.
import { arange, concat, stack, tensor, unstack, where } from "cotangent";

const dtype = "float64";
const upTo = (n) => arange(1, n + 1, 1, { dtype });
const list = (n, at) => Array.from({ length: n }, (_, i) => at(i + 1));
const named = (residuals) => (x) => concat(residuals(...unstack(x)).map((part) => part.flatten()));
const whole = (residuals) => (x) => concat(residuals(x).map((part) => part.flatten()));
const decay = (t, rate) => t.mul(rate).neg().exp();
const neighbours = (x) => [x.pad([[1, 0]]).slice([0, -1]), x.pad([[0, 1]]).slice([1, null])];
const inGroups = (size, residuals) => whole((x) => residuals(...unstack(x.reshape([-1, size]), 1)));
const onGrid = list(10, (i) => (i / 11) * (i / 11 - 1));

const rosenbrock = (a, b) => [b.sub(a.square()).mul(10), a.sub(1)];
const powell = (a, b, c, d) => [
  a.add(b.mul(10)),
  c.sub(d).mul(Math.sqrt(5)),
  b.sub(c.mul(2)).square(),
  a.sub(d).square().mul(Math.sqrt(10)),
];
const BARD = [0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39, 0.37, 0.58, 0.73, 0.96, 1.34, 2.1, 4.39];
const BELL = [0.0009, 0.0044, 0.0175, 0.054, 0.1295, 0.242, 0.3521, 0.3989];

/** Each is its residuals, its start, and the sums of squares that count as solved. */
export const CLASSIC_PROBLEMS = {
  Rosenbrock: [named(rosenbrock), [-1.2, 1], 0],
  "Freudenstein and Roth": [
    named((a, b) => [
      a.sub(13).add(b.neg().add(5).mul(b).sub(2).mul(b)),
      a.sub(29).add(b.add(1).mul(b).sub(14).mul(b)),
    ]),
    [0.5, -2],
    0,
    48.9842,
  ],
  "Powell badly scaled": [
    named((a, b) => [a.mul(b).mul(1e4).sub(1), decay(a, 1).add(decay(b, 1)).sub(1.0001)]),
    [0, 1],
    0,
  ],
  "Brown badly scaled": [named((a, b) => [a.sub(1e6), b.sub(2e-6), a.mul(b).sub(2)]), [1, 1], 0],
  Beale: [
    named((a, b) =>
      [1.5, 2.25, 2.625].map((y, i) =>
        b
          .pow(i + 1)
          .sub(1)
          .mul(a)
          .add(y),
      ),
    ),
    [1, 1],
    0,
  ],
  "Jennrich and Sampson": [
    named((a, b) => [upTo(10).mul(2).add(2).sub(upTo(10).mul(a).exp()).sub(upTo(10).mul(b).exp())]),
    [0.3, 0.4],
    124.362,
  ],
  "Helical valley": [
    named((a, b, c) => {
      const turns = b
        .div(a)
        .atan()
        .div(2 * Math.PI);
      return [c.sub(where(a.less(0), turns.add(0.5), turns).mul(10)).mul(10), a.hypot(b).sub(1).mul(10), c];
    }),
    [-1, 0, 0],
    0,
  ],
  Bard: [
    named((a, b, c) => {
      const [u, v] = [upTo(15), upTo(15).flip()];
      return [a.add(u.div(v.mul(b).add(u.minimum(v).mul(c)))).sub(BARD)];
    }),
    [1, 1, 1],
    8.21487e-3,
    17.4286,
  ],
  Gaussian: [
    named((a, b, c) => [
      decay(upTo(15).sub(8).div(2).add(c).square().div(2), b)
        .mul(a)
        .sub([...BELL, ...BELL.toReversed().slice(1)]),
    ]),
    [0.4, 1, 0],
    1.12793e-8,
  ],
  Gulf: [
    named((a, b, c) => {
      const t = upTo(99).div(100);
      return [
        decay(
          t
            .log()
            .mul(-50)
            .pow(2 / 3)
            .add(25)
            .sub(b)
            .abs()
            .pow(c),
          a.reciprocal(),
        ).sub(t),
      ];
    }),
    [5, 2.5, 0.15],
    0,
  ],
  Box: [
    named((a, b, c) => {
      const t = upTo(10).div(10);
      return [
        decay(t, a)
          .sub(decay(t, b))
          .sub(decay(t, 1).sub(decay(t, 10)).mul(c)),
      ];
    }),
    [0, 10, 20],
    0,
  ],
  "Powell singular": [named(powell), [3, -1, 0, 1], 0],
  Wood: [
    named((a, b, c, d) => [
      ...rosenbrock(a, b),
      d.sub(c.square()).mul(Math.sqrt(90)),
      c.sub(1),
      b.add(d).sub(2).mul(Math.sqrt(10)),
      b.sub(d).div(Math.sqrt(10)),
    ]),
    [-3, -1, -3, -1],
    0,
  ],
  "Brown and Dennis": [
    named((a, b, c, d) => {
      const t = upTo(20).div(5);
      return [t.mul(b).add(a).sub(t.exp()).square().add(t.sin().mul(d).add(c).sub(t.cos()).square())];
    }),
    [25, 5, -5, -1],
    85822.2,
  ],
  Biggs: [
    named((...x) => {
      const t = upTo(13).div(10);
      const model = (a, b, c, d, e, f) => decay(t, a).mul(c).sub(decay(t, b).mul(d)).add(decay(t, e).mul(f));
      return [model(...x).sub(model(1, 10, 1, 5, 4, 3))];
    }),
    [1, 2, 1, 1, 1, 1],
    0,
    5.65565e-3,
  ],
  Watson: [
    whole((x) => {
      const [powers, [a, b]] = [upTo(29).div(29).reshape([-1, 1]).pow(upTo(9).sub(1)), unstack(x)];
      const slope = powers.slice(null, [0, -1]).matmul(x.slice([1, null]).mul(upTo(8)));
      return [slope.sub(powers.matmul(x).square()).sub(1), a, b.sub(a.square()).sub(1)];
    }),
    list(9, () => 0),
    1.39976e-6,
  ],
  "Extended Rosenbrock": [inGroups(2, rosenbrock), list(10, (i) => (i % 2 ? -1.2 : 1)), 0],
  "Extended Powell": [inGroups(4, powell), list(12, (i) => [1, 3, -1, 0][i % 4]), 0],
  "Penalty I": [
    whole((x) => [x.sub(1).mul(Math.sqrt(1e-5)), x.square().sum().sub(0.25)]),
    list(10, (i) => i),
    7.08765e-5,
  ],
  "Penalty II": [
    whole((x) => {
      const [grown, pairs] = [x.div(10).exp(), (v) => v.slice([1, null]).add(v.slice([0, -1]))];
      const small = [pairs(grown).sub(pairs(upTo(10).div(10).exp())), grown.slice([1, null]).sub(Math.exp(-0.1))];
      return [x.slice(0).sub(0.2), concat(small).mul(Math.sqrt(1e-5)), x.square().dot(upTo(10).flip()).sub(1)];
    }),
    list(10, () => 0.5),
    2.9366e-4,
  ],
  "Variably dimensioned": [
    whole((x) => [x.sub(1), x.sub(1).dot(upTo(10)), x.sub(1).dot(upTo(10)).square()]),
    list(10, (i) => 1 - i / 10),
    0,
  ],
  Trigonometric: [
    whole((x) => [x.cos().sub(1).mul(upTo(10)).add(x.cos().sum()).add(x.sin()).sub(10)]),
    list(10, () => 0.1),
    0,
    2.79506e-5,
  ],
  "Brown almost linear": [
    whole((x) => [x.slice([0, -1]).add(x.sum()).sub(11), x.prod().sub(1)]),
    list(10, () => 0.5),
    0,
    1,
  ],
  "Boundary value": [
    whole((x) => [
      x
        .add(upTo(10).div(11))
        .add(1)
        .pow(3)
        .div(242)
        .sub(x.pad([[1, 1]]).diff(2)),
    ]),
    onGrid,
    0,
  ],
  "Integral equation": [
    whole((x) => {
      const [t, s] = [upTo(10).div(11), upTo(10).div(11).reshape([-1, 1])];
      return [x.add(t.minimum(s).mul(t.maximum(s).neg().add(1)).matmul(x.add(t).add(1).pow(3)).div(22))];
    }),
    onGrid,
    0,
  ],
  "Broyden tridiagonal": [
    whole((x) => [x.mul(-2).add(3).mul(x).sub(neighbours(x)[0]).sub(neighbours(x)[1].mul(2)).add(1)]),
    list(10, () => -1),
    0,
  ],
  "Broyden banded": [
    whole((x) => {
      const band = tensor(
        list(10, (i) => list(10, (j) => +(j !== i && j >= i - 5 && j <= i + 1))),
        { dtype },
      );
      return [
        x
          .square()
          .mul(5)
          .add(2)
          .mul(x)
          .add(1)
          .sub(band.matmul(x.add(1).mul(x))),
      ];
    }),
    list(10, () => -1),
    0,
  ],
  "Linear, full rank": [
    whole((x) => [
      x
        .pad([[0, 10]])
        .sub(x.sum().div(10))
        .sub(1),
    ]),
    list(10, () => 1),
    10,
  ],
  "Linear, rank 1": [
    whole((x) => [
      upTo(20)
        .mul(x.dot(upTo(10)))
        .sub(1),
    ]),
    list(10, () => 1),
    380 / 82,
  ],
  "Linear, with zero rows": [
    whole((x) => [
      upTo(18)
        .mul(x.mul(upTo(10)).slice([1, -1]).sum())
        .pad([[1, 1]])
        .sub(1),
    ]),
    list(10, () => 1),
    454 / 74,
  ],
  Chebyquad: [
    whole((x) => {
      const terms = [x.mul(0).add(1), x.mul(2).sub(1)];
      while (terms.length <= 8) terms.push(terms[1].mul(2).mul(terms.at(-1)).sub(terms.at(-2)));
      return [
        stack(terms.slice(1))
          .mean(1)
          .add(list(8, (i) => (i % 2 ? 0 : 1 / (i * i - 1)))),
      ];
    }),
    list(8, (i) => i / 9),
    3.51687e-3,
  ],
};

/** The minima are published to six digits. */
export const isSolved = (value, minima) => minima.some((least) => Math.abs(value - least) <= 1e-5 * least + 1e-10);
