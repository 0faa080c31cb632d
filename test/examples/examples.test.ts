import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

/** Runs an example, and gives a reader of the number that follows a label in its output. */
function run(name) {
  const output = execFileSync(process.execPath, [`examples/${name}.js`], { encoding: "utf8" });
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
