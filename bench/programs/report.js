import { markdownTable } from "markdown-table";
import { figure, times } from "../report/format.js";

/** @import { ProgramRow } from "./suite.js" */

const timeOver = (a, b) => (get) => times(get(a).cotangent.ms / get(b).cotangent.ms);
const timeOverJax = (name) => (get) =>
  get(name).jax ? times(get(name).cotangent.ms / get(name).jax.ms) : "needs --python";
const megabytes = (name) => (get) => `${Math.round(get(name).cotangent.peakBytes / 2 ** 20)} MB`;
const kernels = (name) => (get) => `${get(name).cotangent.kernels}`;

/** What is measured, its target, and how to find it from the rows. */
const TARGETS = [
  ["Lookups inside a scan, over the same outside it", "2×", timeOver("embedding", "embedding-outside")],
  ["One row a step into a carry, over all rows at once", "about 1×", timeOver("rows", "rows-at-once")],
  ["Gradient of one entry a step, over JAX", "3×", timeOverJax("entries")],
  ["whileLoop gradient, maxSteps 4,096 over 64", "1×", timeOver("while-4096", "while-64")],
  ["whileLoop gradient, maxSteps 100,000 over 64", "1×", timeOver("while-100000", "while-64")],
  ["100,000 steps with checkpoints: gradient over value", "4×", timeOver("long-gradient", "long-value")],
  ["100,000 steps with checkpoints: peak memory", "200 MB", megabytes("long-gradient")],
  ["topK over sort", "0.1×", timeOver("topk", "sort")],
  ["LSTM at batch 1, value, over JAX", "2×", timeOverJax("lstm-value")],
  ["LSTM at batch 1, gradient, over JAX", "2×", timeOverJax("lstm-gradient")],
  ["Product with two rows, over one", "1.5×", timeOver("two-rows", "one-row")],
  ["Product in float16, over bfloat16", "1.5×", timeOver("float16", "bfloat16")],
  ["Attention gradient at 1,024 tokens: peak memory", "", megabytes("attention-1024")],
  ["Attention gradient at 2,048 tokens: peak memory", "twice that", megabytes("attention-2048")],
  ["Kernels for a shifted product", "1", kernels("shift")],
  ["Kernels for the gradient of a rolled product", "1", kernels("roll")],
  ["kmeans: peak memory, which its broadcast would raise by 128 MB", "", megabytes("kmeans")],
  ["Gradient of 100,000 determinants, over JAX", "1×", timeOverJax("determinants")],
  ["einsum over 50 matrices, first call", "50 ms", (get) => `${figure(get("einsum").cotangent.firstMs)} ms`],
  [
    "Compiling a gradient, for each of 100,000 operations",
    "25 µs",
    (get) => `${figure(get("scalars").cotangent.firstMs / 100)} µs`,
  ],
];

const FIRST_CALLS = { cotangent: "First call, ms", jax: "JAX's", warm: "With a warm cache", wasm: "WebAssembly's" };

/** @type {(rows: ProgramRow[]) => string[]} */
function timings(rows) {
  const speedOf = ({ cotangent, jax }) => cotangent && jax && jax.ms / cotangent.ms;
  const firstCalls = Object.entries(FIRST_CALLS).filter(([key]) => rows.some((row) => row[key]));
  const lines = rows.map((row) => [
    row.program.split("/")[1],
    row.cotangent ? figure(row.cotangent.ms) : "failed",
    row.jax ? figure(row.jax.ms) : "",
    times(speedOf(row)),
    ...firstCalls.map(([key]) => (row[key] ? figure(row[key].firstMs) : "")),
  ]);
  const headings = [
    "Program",
    "cotangent, ms",
    "JAX, ms",
    "Speed against JAX",
    ...firstCalls.map(([, heading]) => heading),
  ];
  const speeds = rows.map(speedOf).filter(Boolean);
  const mean = speeds.reduce((a, b) => a * b, 1) ** (1 / speeds.length);
  return [
    markdownTable([headings, ...lines], { align: headings.map((_, i) => (i ? "r" : "l")) }),
    ...(speeds.length > 0 ? [`Geometric mean against JAX, over ${speeds.length}: ${times(mean)}.`] : []),
  ];
}

/** @type {(rows: ProgramRow[]) => string} */
export function programsToMarkdown(rows) {
  const [gradbench, cliffs] = ["gradbench/", "cliffs/"].map((suite) =>
    rows.filter(({ program }) => program.startsWith(suite)),
  );
  const targets = TARGETS.flatMap(([what, target, measure]) => {
    let isMeasured = true;
    const found = measure((name) => {
      const row = rows.find(({ program, cotangent }) => cotangent && program.endsWith(`/${name}`));
      isMeasured &&= row !== undefined;
      return row ?? { cotangent: {} };
    });
    return isMeasured ? [[what, found, target]] : [];
  });
  return [
    ...(gradbench.length > 0 ? ["### GradBench", ...timings(gradbench)] : []),
    ...(cliffs.length > 0
      ? ["### Cliffs", timings(cliffs)[0], markdownTable([["Measure", "Found", "At most"], ...targets])]
      : []),
    ...rows.flatMap(({ program, failure }) => (failure ? [`- ${program}: ${failure}`] : [])),
  ].join("\n\n");
}
