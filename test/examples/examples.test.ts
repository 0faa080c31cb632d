import { execFileSync } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { expect, test } from "vitest";

/** Runs an example, and gives a reader of the number that follows a label in its output. */
function run(name, flags = [], env = process.env) {
  const output = execFileSync(process.execPath, [...flags, `examples/${name}.js`], { encoding: "utf8", env });
  return Object.assign((label) => Number(new RegExp(`${label} ([-+.e\\d]+)`).exec(output)[1]), { output });
}

test("the digits are learnt", () => {
  const figure = run("digits");
  expect(figure.output).toMatch(/\ntest accuracy [\d.]+%\n$/);
  expect(figure("test accuracy")).toBeGreaterThanOrEqual(96);
});

test("clipping per-example gradients resists an outlier", () => {
  const figure = run("per-example-gradients");
  expect(figure("error with clipping")).toBeLessThan(0.02);
  expect(figure("error without clipping")).toBeGreaterThan(1);
});

test("a network fits data with missing values", () => {
  expect(run("missing-data")("error on all rows")).toBeLessThan(0.05);
});

test("Newton's method converges", () => {
  expect(run("newton")("distance from the minimum")).toBeLessThan(1e-10);
});

test("the physics-informed network finds the exact solution", () => {
  expect(run("pinn")("against sin x")).toBeLessThan(5e-3);
});

// By quadrature over tau, with mu and the effects integrated out, the means are 4.40 and 3.60.
test("Hamiltonian Monte Carlo finds the eight-schools posterior", () => {
  const figure = run("hmc");
  expect(Math.abs(figure("mean of mu") - 4.4)).toBeLessThan(0.3);
  expect(Math.abs(figure("mean of tau") - 3.6)).toBeLessThan(0.3);
});

test("an ODE's parameters are recovered", () => {
  const figure = run("ode-fit");
  expect(figure("stiffness")).toBeCloseTo(2.5, 1);
  expect(figure("damping")).toBeCloseTo(0.3, 1);
});

test("adapters teach a frozen Llama-style model a second rule", () => {
  const figure = run("llama-lora");
  expect(figure("first rule")).toBeGreaterThan(95);
  expect(figure("before tuning")).toBeLessThan(30);
  expect(figure("after tuning")).toBeGreaterThan(95);
  expect(figure("weights that changed")).toBe(0);
});

// By quadrature over alpha and beta. A guide with independent parts is near the rates' means, and low for those two.
test("variational inference finds the pumps' rates of failure", () => {
  const figure = run("variational");
  const rates = [0.06, 0.102, 0.089, 0.116, 0.601, 0.609, 0.894, 0.894, 1.589, 1.994];
  for (const [i, exact] of rates.entries()) expect(Math.abs(figure(`rate ${i + 1}:`) / exact - 1)).toBeLessThan(0.06);
  expect(Math.abs(figure("alpha:") / 0.697 - 1)).toBeLessThan(0.15);
  expect(Math.abs(figure("beta:") / 0.925 - 1)).toBeLessThan(0.15);
});

test("a pattern is drawn with its colours, and Newton's method solves the PDE", () => {
  const figure = run("sparsity");
  const lines = stripVTControlCharacters(figure.output)
    .split("\n")
    .slice(0, 26)
    .map((line) => line.replaceAll(/[ ·]/g, ""));
  const [dense] = lines.splice(-1);
  expect([new Set(dense).size, lines.every((line) => new Set(line).size === line.length)]).toEqual([1, true]);
  expect(figure("colours")).toBeLessThanOrEqual(9);
  expect(figure("largest residual")).toBeLessThan(1e-9);
});

test("an arm reaches its target, by derivatives through gl-matrix", () => {
  const figure = run("inverse-kinematics", ["--import", "cotangent/register"], { COTANGENT_INCLUDE: "gl-matrix" });
  expect(figure("distance from the target")).toBeLessThan(1e-9);
});
