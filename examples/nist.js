// Fits a nonlinear regression problem from NIST's Statistical Reference Datasets, from both of its starting points,
// and counts the digits that agree with the certified parameters. The model is read from the file.
//
//   node examples/nist.js Misra1a.dat [more files]
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { add, atan, cos, div, exp, log, mul, neg, pow, sin, sub, tensor } from "cotangent";
import { leastSquares } from "cotangent/optim";

const FUNCTIONS = new Map(Object.entries({ exp, log, sin, cos, arctan: atan }));
const OPERATORS = { "+": add, "-": sub, "*": mul, "/": div };
const CLOSERS = new Map([
  ["(", ")"],
  ["[", "]"],
]);
/** NIST certifies this many digits. */
const CERTIFIED_DIGITS = 11;

/** Evaluates a Fortran-style formula on a Map of tensors. */
function evaluate(formula, variables) {
  const tokens = formula.match(/[\d.]+(?:E[-+]?\d+)?|\w+|\*\*|\S/gi) ?? [];
  const refuse = (token) => {
    throw new Error(`cannot read ${token === undefined ? "the end" : `"${token}"`} in the formula ${formula.trim()}`);
  };
  const chain = (operators, operand) => () => {
    let value = operand();
    while (operators.includes(tokens[0])) value = OPERATORS[tokens.shift()](value, operand());
    return value;
  };
  const atom = () => {
    const token = tokens.shift();
    if (FUNCTIONS.has(token)) return FUNCTIONS.get(token)(atom());
    if (!CLOSERS.has(token)) return variables.get(token) ?? (Number.isFinite(+token) ? +token : refuse(token));
    const [value, closer] = [sum(), tokens.shift()];
    return closer === CLOSERS.get(token) ? value : refuse(closer);
  };
  const power = () => {
    if (tokens[0] === "-") return tokens.shift() && neg(power());
    const base = atom();
    return tokens[0] === "**" ? tokens.shift() && pow(base, power()) : base;
  };
  const sum = chain(["+", "-"], chain(["*", "/"], power));
  const value = sum();
  return tokens.length === 0 ? value : refuse(tokens[0]);
}

function numbersIn(line, count) {
  const numbers = line.trim().split(/\s+/).map(Number);
  if (numbers.length === count && numbers.every(Number.isFinite)) return numbers;
  throw new Error(`expected ${count} numbers in the line "${line.trim()}"`);
}

function parse(text) {
  const model = text.match(/^[ \t]*(y|log\[y\])\s*=([^=]*?)\+\s*e\s*$/m);
  const parameters = [...text.matchAll(/^\s*(b\d+)\s*=(.*)$/gm)].map(([, name, line]) => [name, numbersIn(line, 4)]);
  const observations = text.match(/^\s*Number of Observations:\s*(\d+)/m);
  const table = text.match(/^\s*Data:[ \t]+(y(?:[ \t]+x\d*)+)\s*$([\s\S]*)/m);
  if (!model || parameters.length === 0 || !observations || !table)
    throw new Error("this is not a StRD nonlinear regression file, with a model, starting values and a table of data");
  const names = table[1].split(/\s+/);
  const rows = table[2]
    .trim()
    .split(/[\r\n]\s*/)
    .map((line) => numbersIn(line, names.length));
  if (rows.length !== +observations[1])
    throw new Error(`it has ${rows.length} rows of data, but states ${observations[1]}`);
  const columns = names.map((name, i) => [name, tensor(Float64Array.from(rows, (row) => row[i]))]);
  return { response: model[1], formula: model[2], parameters, columns };
}

function report(path) {
  const { response, formula, parameters, columns } = parse(new TextDecoder().decode(readFileSync(path)));
  const residuals = (b) => {
    const variables = new Map([...columns, ...b, ["pi", Math.PI]]);
    return sub(evaluate(formula, variables), evaluate(response, variables));
  };
  for (const start of [1, 2]) {
    const fit = leastSquares(residuals, new Map(parameters.map(([name, values]) => [name, values[start - 1]])));
    const rows = parameters.map(([name, [, , certified]]) => {
      const value = fit.x.get(name).item();
      const digits = -Math.log10(Math.abs(value - certified) / (Math.abs(certified) || 1));
      return { name, value, certified, digits: Math.max(0, Math.min(CERTIFIED_DIGITS, digits)) };
    });
    const fewest = Math.min(...rows.map(({ digits }) => digits)).toFixed(1);
    const outcome = `${fit.converged ? "converged" : "did not converge"} (${fit.reason})`;
    console.log(`${basename(path)}, start ${start}: ${fewest} digits, ${outcome} after ${fit.iterations} iterations`);
    for (const { name, value, certified } of rows)
      console.log(`  ${name} = ${value.toExponential(10).padStart(18)}   certified ${certified.toExponential(10)}`);
    console.log(`  residual sum of squares ${fit.value.toExponential(10)}`);
  }
}

const { positionals: paths, values: flags } = parseArgs({
  allowPositionals: true,
  options: { help: { type: "boolean" } },
});
if (paths.length === 0) {
  console.log("Usage: node examples/nist.js FILE...\nEach FILE is a nonlinear regression .dat file of NIST's StRD.");
  process.exitCode = flags.help ? 0 : 2;
}
for (const path of paths) {
  try {
    report(path);
  } catch (error) {
    console.error(`${path}: ${error.message}`);
    process.exitCode = 1;
  }
}
