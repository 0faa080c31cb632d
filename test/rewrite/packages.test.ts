import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

const CASES = "test/rewrite/package-cases.js";
const COTANGENT_INCLUDE = "package-cases|node_modules/(bezier-js|culori|d3-|gl-matrix|simple-statistics)";
const run = (...args) =>
  JSON.parse(execFileSync(process.execPath, args, { env: { ...process.env, COTANGENT_INCLUDE } }));
const [expected, found] = [run(CASES), run("--import", "cotangent/register", CASES, "--differentiate")];

test.each(Object.keys(expected))("%s agrees with finite differences of the package as it is", (name) => {
  const [{ value, gradient }, result] = [expected[name], found[name]];
  expect(result.error ?? expected[name].error).toBeUndefined();
  expect(result.plain).toBe(value);
  expect(Math.abs(result.value - value)).toBeLessThan(1e-12 * (1 + Math.abs(value)));
  const size = Math.hypot(...gradient);
  expect(size).toBeGreaterThan(1e-3);
  for (const slopes of result.gradients)
    expect(Math.hypot(...gradient.map((slope, i) => slope - slopes[i]))).toBeLessThan(1e-6 * size);
});
