// Programs that are one step off the textbook, where a compiler can lose orders of magnitude. cliffs.py has the same for JAX.
import { attention, einsum, eye, grad, linalg, scan, scatterAdd, tensor, whileLoop, zeros } from "../../dist/index.js";
import { picks, range, single, unit, wave } from "./inputs.js";

const lookups = (loss) => ({
  twin: "embedding",
  inputs: () => [single(1, [20000, 128]), picks([200, 16], 20000)],
  f: grad(loss),
});
const recur = (h, rows) => [h.mul(0.5).add(rows).tanh(), null];

const halving = (maxSteps) => ({
  twin: "halving",
  inputs: () => [unit(1, [64]).add(1)],
  f: grad((w) =>
    whileLoop(
      (x) => x.sum().greater(1e-6),
      (x) => x.sin().mul(w).mul(0.3),
      w,
      { maxSteps },
    ).sum(),
  ),
});

const long = (x) =>
  scan((y) => [y.add(x.sub(y).mul(y).mul(1e-5)), null], x.mul(0.5), null, {
    length: 100_000,
    checkpoints: 320,
  })[0].sum();

function lstm({ b, u, w }, xs) {
  const step = ([h, c], x) => {
    const [i, f, g, o] = x.matmul(w).add(h.matmul(u)).add(b).split(4, 1);
    const cell = f.sigmoid().mul(c).add(i.sigmoid().mul(g.tanh()));
    return [[o.sigmoid().mul(cell.tanh()), cell], null];
  };
  return scan(step, [zeros([1, 256]), zeros([1, 256])], xs)[0][0].sum();
}
const lstmInputs = () => [
  { b: single(1, [1024]), u: single(2, [256, 1024], 0.05), w: single(4, [256, 1024], 0.05) },
  single(3, [100, 1, 256]),
];

const logits = (rows, dtype) => ({
  inputs: () => [single(1, [rows, 512]).cast(dtype), single(2, [32000, 512]).cast(dtype)],
  f: (x, w) => x.matmul(w.transpose()),
  tolerance: dtype === "float32" ? undefined : 1e-2,
});

const layers = (tokens) => ({
  inputs: () => [single(1, [9, tokens, 64])],
  f: grad((x) =>
    range(30)
      .reduce((h) => h.add(attention(h, h, h, { causal: true }).mul(0.01)), x)
      .square()
      .mean(),
  ),
});

const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/** @type {Record<string, import("./run-one.js").Program>} */
export const CLIFFS = {
  embedding: lookups((table, ids) => scan((h, id) => recur(h, table.take(id)), zeros([16, 128]), ids)[0].sum()),
  "embedding-outside": lookups((table, ids) => scan(recur, zeros([16, 128]), table.take(ids))[0].sum()),
  rows: {
    inputs: () => [single(1, [4096, 512]), picks([256], 4096), single(2, [256, 512])],
    f: (start, ids, rows) => scan((carry, [id, row]) => [scatterAdd(carry, id, row), null], start, [ids, rows])[0],
  },
  "rows-at-once": { twin: "rows", inputs: () => CLIFFS.rows.inputs(), f: scatterAdd },
  entries: {
    inputs: () => [wave(1, [100_000]), picks([5000], 100_000)],
    f: grad(
      (x, ids) =>
        scan((sum, id) => [sum.mul(0.999).add(x.take(id).sin()), null], tensor(0, { dtype: "float64" }), ids)[0],
    ),
  },
  "while-64": halving(64),
  "while-4096": halving(4096),
  "while-100000": halving(100_000),
  "long-value": { inputs: () => [unit(1, [3000])], f: long },
  "long-gradient": { inputs: () => [unit(1, [3000])], f: grad(long) },
  topk: { inputs: () => [single(1, [128_000])], f: (x) => x.topK(50)[0] },
  sort: { inputs: () => [single(1, [128_000])], f: (x) => x.sort() },
  "lstm-value": { inputs: lstmInputs, f: lstm },
  "lstm-gradient": { inputs: lstmInputs, f: grad(lstm) },
  "one-row": logits(1, "float32"),
  "two-rows": logits(2, "float32"),
  float16: logits(1, "float16"),
  bfloat16: logits(1, "bfloat16"),
  "attention-1024": layers(1024),
  "attention-2048": layers(2048),
  shift: {
    inputs: () => [single(1, [2 ** 20])],
    f: (x) =>
      x
        .slice([0, -1])
        .pad([[1, 0]], 1)
        .mul(x),
  },
  roll: { inputs: () => [single(1, [1024, 1024])], f: grad((x) => x.roll(1, 1).mul(x).sum()) },
  determinants: { inputs: () => [wave(1, [100_000, 3, 3])], f: grad((a) => linalg.det(a).sum()) },
  einsum: {
    inputs: () => range(50).map((i) => wave(i, [4, 4], 0.1).add(eye(4, { dtype: "float64" }))),
    f: (...factors) => einsum(`${factors.map((_, i) => LETTERS.slice(i, i + 2))}->aY`, ...factors),
    isEager: true,
  },
  scalars: {
    inputs: () => [tensor(1, { dtype: "float64" })],
    f: grad((x) => range(33_333).reduce((y, i) => y.sin().add(x.mul(i / 33_333)), x)),
  },
};
