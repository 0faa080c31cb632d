// What rewriting costs on plain numbers, and what a compiled gradient of a plain function costs. Usage: npm run bench:plain
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath, pathToFileURL } from "node:url";

const FOLDER = "node_modules/.cache/cotangent";
const ROUNDS = 3;

/** Nanoseconds a call, in the quickest of many batches: other work on the machine only adds time. */
function time(f) {
  let [count, best, sum] = [1, Number.POSITIVE_INFINITY, 0];
  for (const end = performance.now() + 700; performance.now() < end; ) {
    const start = performance.now();
    for (let i = 0; i < count; i++) sum += f((i & 63) / 64);
    const taken = performance.now() - start;
    if (taken < 5) count *= 2;
    else best = Math.min(best, (1e6 * taken) / count);
  }
  if (Number.isNaN(sum)) throw new Error("A workload gave NaN");
  return best;
}

/** Straight-line functions of two numbers with 1,000 operations, by the operations of one of their statements. */
const STATEMENTS = {
  arithmetic: [5, (k) => `(a * ${k} + b) / (b * b + 2)`],
  "with Math": [5, (k, i) => `Math.${["sin", "cos", "tanh"][i % 3]}(a * ${k} + b) * 0.9 + 0.1`],
  "with branches": [5, (k) => `a > b ? a * ${k} - b : b * 0.7`],
};

async function scalarFunction(name) {
  const [operations, statement] = STATEMENTS[name];
  const lines = Array.from({ length: 1000 / operations }, (_, i) => {
    const text = statement((0.9 + Math.sin(i) / 10).toFixed(4), i);
    return i % 2 ? `b = ${text.replace(/\b[ab]\b/g, (x) => (x === "a" ? "b" : "a"))};` : `a = ${text};`;
  });
  mkdirSync(FOLDER, { recursive: true });
  const load = async (file, directive) => {
    writeFileSync(
      `${FOLDER}/${file}`,
      `export default function (a, b) {\n${directive}\n${lines.join("\n")}\nreturn a + b;\n}`,
    );
    return (await import(pathToFileURL(`${FOLDER}/${file}`))).default;
  };
  return [await load("original.mjs", ""), await load("rewritten.mjs", '"use cotangent";')];
}

const MEASURES = {
  workload: async (name) => time((await import("./programs/plain.js")).workloads[name]),
  async gradient(name) {
    const { grad, jit } = await import("../dist/index.js");
    const [plain, rewritten] = await scalarFunction(name);
    const [gradient, empty] = [rewritten, (a) => a].map((f) => jit(grad(f)));
    return [
      (t) => plain(t, 0.3),
      (t) => rewritten(t, 0.3),
      (t) => gradient(t, 0.3).item(),
      (t) => empty(t, 0.3).item(),
    ].map(time);
  },
};

/** Each in a new process, so that none is optimised for another. */
function measured(measure, name, include) {
  const args = [
    ...(include === null ? [] : ["--import", "cotangent/register"]),
    fileURLToPath(import.meta.url),
    measure,
    name,
  ];
  return JSON.parse(
    execFileSync(process.execPath, args, { env: { ...process.env, COTANGENT_INCLUDE: include ?? "" } }),
  );
}

const rounds = (run) => Array.from({ length: ROUNDS }, run);
const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
const ratio = (a, b) => `${(a / b).toFixed(2)}×`;

const [measure, name] = process.argv.slice(2);
if (measure) console.log(JSON.stringify(await MEASURES[measure](name)));
else {
  const everything = "programs/plain|node_modules/(bezier-js|culori|d3-|gl-matrix|simple-statistics)";
  row("On plain numbers", "Original, ns", "Rewritten, ns", "Ratio");
  for (const each of Object.keys((await import("./programs/plain.js")).workloads)) {
    const [before, after] = [null, everything].map((include) =>
      Math.min(...rounds(() => measured("workload", each, include))),
    );
    row(each, before.toFixed(0), after.toFixed(0), ratio(after, before));
  }
  row("1,000 operations", "Original, ns", "Rewritten", "jit(grad), ns", "An empty call, ns", "Ratio, less that");
  for (const each of Object.keys(STATEMENTS)) {
    const all = rounds(() => measured("gradient", each, ""));
    const [plain, rewritten, gradient, empty] = [0, 1, 2, 3].map((i) => Math.min(...all.map((times) => times[i])));
    row(
      each,
      plain.toFixed(0),
      ratio(rewritten, plain),
      gradient.toFixed(0),
      empty.toFixed(0),
      ratio(gradient - empty, plain),
    );
  }
}
