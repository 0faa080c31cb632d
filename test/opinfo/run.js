// Replays PyTorch's own test samples, eagerly and under jit. It exits with 1 if a disagreement is not listed in KNOWN.
// Usage: npm run opinfo -- [--python PATH] [--mode complex|reference] [--only PATTERN]
// The samples are PyTorch's, so export.py makes them on demand, with a Python that has it.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import * as c from "cotangent";
import { BASIC } from "./basic.js";
import { FURTHER } from "./further.js";
import { lacks, Refusal, same } from "./layouts.js";

const [RTOL, ATOL] = [1e-7, 1e-12];

/** The product's own errors that count as refusals. Any other error is a disagreement. */
const REFUSALS = {
  "axis 0 or -1 of a scalar": /a scalar has no axes|specs are too many for \w+\[\]/,
  "negative widths": /^pad: a width is -/,
  "unequal parts": /^split: .* does not divide into/,
  "output_padding of a stride or more": /^convTranspose2d: an output of size/,
  "complex input": /is complex; give real|complex\w*( tensors are| is) not supported/,
  "sizes of 1 that would broadcast": /^tensordot: cannot sum axes/,
  "negative eps": /: epsilon is -/,
  "an empty operand of another rank":
    /^concat: axis \d is out of range for \w+\[0\]|^concat: cannot join \w+\[0\] |^slice: 2 specs are too many/,
};

/** Ops that disagree at the special points of the `reference` samples. They do not count as agreeing. */
const KNOWN = {
  "ties and kinks": "clamp_max clamp_min hardtanh relu6 prelu hypot",
  "NaN input": "abs sign sgn relu maximum minimum max.binary min.binary",
  "no derivative there": "angle atan2 xlogy",
  "PyTorch gives NaN for a limit, or a number at a pole or outside the domain":
    "silu logaddexp logsumexp digamma acosh",
  "pow(0, y) by y < 0 is NaN": "pow float_power __rpow__",
};

/** Their shapes depend on values. */
const EAGER_ONLY = ["masked_select"];

const entriesOf = (table) =>
  Object.entries(table).flatMap(([names, f]) => names.split(" ").map((name) => [name, f ?? same(name)]));
const calls = new Map([...entriesOf(BASIC), ...entriesOf(FURTHER)]);
const numbers = ({ data }) => new Float64Array(Uint8Array.from(Buffer.from(data, "base64")).buffer);

function decode(x, primals) {
  if (x === null || typeof x !== "object" || x.range) return x;
  if (Array.isArray(x)) return x.map((item) => decode(item, primals));
  if ("primal" in x) return primals[x.primal];
  return "number" in x ? Number(x.number) : c.tensor(numbers(x), { shape: x.shape, dtype: x.dtype });
}

function toFunction({ op, args, kwargs }) {
  const f = calls.get(op);
  const parameters = /\((.*?)\) (=>|\{)/s
    .exec(f)[1]
    .split(",")
    .map((text) => text.trim().split(" ")[0]);
  const all = [...args];
  for (const [key, value] of Object.entries(kwargs)) {
    if (parameters.includes(key)) all[parameters.indexOf(key)] = value;
    else lacks({ [key]: value !== null && !(key === "dtype" && /float64|complex128/.test(value)) });
  }
  return (...primals) => [f(...Array.from(all, (x) => decode(x, primals)))].flat();
}

/** The first difference between lists of tensors, if there is one. */
function difference(got, expected) {
  if (got.length !== expected.length) return `${got.length} results, expected ${expected.length}`;
  for (const [i, want] of expected.entries()) {
    if (!want) continue;
    const [type, wanted] = [got[i], want].map((t) => `${t.dtype}[${t.shape}]`);
    if (type !== wanted) return `[${i}] is ${type}, expected ${wanted}`;
    const [a, b] = [got[i].data(), numbers(want)];
    const agree = (x, y) =>
      x === y || (Number.isFinite(y) ? Math.abs(x - y) <= RTOL * Math.abs(y) + ATOL : Object.is(x, y));
    const j = b.findIndex((y, k) => !agree(a[k], y));
    if (j >= 0) return `[${i}][${j}] is ${a[j]}, expected ${b[j]}`;
  }
}

/** The ways in which one sample disagrees. It throws if the sample is refused. */
function check(sample) {
  const f = toFunction(sample);
  const all = (primals, cotangents, tangents) => ({
    outputs: f(...primals),
    ...(cotangents && { vjp: c.vjp(f, primals)[1](cotangents) }),
    ...(tangents && { jvp: c.jvp(f, primals, tangents)[1] }),
  });
  const inputs = decode([sample.primals, sample.cotangents ?? null, sample.tangents ?? null]);
  const [eager, compiled] = [all, EAGER_ONLY.includes(sample.op) ? all : c.jit(all)].map((g) => g(...inputs));
  return Object.keys(eager).flatMap((part) => {
    const [a, b] = [eager, compiled].map((results) => difference(results[part], sample[part]));
    return (a === b ? [a && `${part}${a}`] : [a && `eager ${part}${a}`, b && `jit ${part}${b}`]).filter(Boolean);
  });
}

const { values: flags } = parseArgs({
  options: {
    python: { type: "string", default: "python" },
    mode: { type: "string", default: "plain" },
    only: { type: "string", default: "" },
  },
});
const names = [...calls.keys()];
const exporter = fileURLToPath(new URL("export.py", import.meta.url));
const version = createHash("sha256").update(readFileSync(exporter)).update(names.join()).digest("hex").slice(0, 12);
const folder = fileURLToPath(new URL("../../node_modules/.cache/cotangent/", import.meta.url));
const file = `${folder}opinfo-${flags.mode}-${version}.jsonl`;
if (!existsSync(file)) {
  mkdirSync(folder, { recursive: true });
  execFileSync(flags.python, ["-B", exporter, file, flags.mode, ...names], {
    stdio: "inherit",
  });
}
const samples = readFileSync(file, "utf8")
  .trim()
  .split("\n")
  .map(JSON.parse)
  .filter(({ op }) => op.match(flags.only));
const [refusals, failures] = [{}, {}];
for (const sample of samples) {
  let faults;
  try {
    faults = check(sample);
  } catch (error) {
    const reason =
      error instanceof Refusal ? error.message : Object.keys(REFUSALS).find((key) => REFUSALS[key].test(error.message));
    if (reason) {
      refusals[reason] ??= {};
      refusals[reason][sample.op] = (refusals[reason][sample.op] ?? 0) + 1;
      sample.outcome = "are refused";
      continue;
    }
    faults = [`throws ${error.message}`];
  }
  sample.outcome = faults.length === 0 ? "agree" : "disagree";
  if (faults.length > 0) {
    const why =
      sample.mode === "reference" && Object.keys(KNOWN).find((key) => KNOWN[key].split(" ").includes(sample.op));
    if (!why) process.exitCode = 1;
    const heading = `${sample.op} (${why || "UNEXPLAINED"})`;
    failures[heading] ??= [];
    failures[heading].push(`#${sample.index} ${faults.join("; ")}`);
  }
}
for (const [reason, counts] of Object.entries(refusals))
  console.log(
    `refused, ${reason}: ${Object.entries(counts)
      .map((entry) => entry.join(" "))
      .join(", ")}`,
  );
for (const [op, lines] of Object.entries(failures))
  console.log([`${op}: ${lines.length} disagree`, ...lines.slice(0, 4)].join("\n  "));
for (const [title, table] of Object.entries({ basic: BASIC, further: FURTHER })) {
  const ops = new Map(entriesOf(table));
  const own = samples.filter(({ op }) => ops.has(op));
  const counts = ["agree", "are refused", "disagree"].map(
    (kind) => `${own.filter(({ outcome }) => outcome === kind).length} ${kind}`,
  );
  console.log(`${title} operations: of ${own.length} samples, ${counts.join(", ")}`);
}
