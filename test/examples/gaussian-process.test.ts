import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

const run = (...flags) => spawnSync(process.execPath, ["examples/gaussian-process.js", ...flags], { encoding: "utf8" });

test("the Gaussian process finds the noise level, follows the function and is plotted", () => {
  const { stdout } = run("--steps", "150");
  const figure = (label) => Number(new RegExp(`${label} ([.\\d]+)`).exec(stdout)[1]);
  expect(Math.abs(figure("noise") - 0.2)).toBeLessThan(0.05);
  expect(figure("root mean square error")).toBeLessThan(0.15);
  expect(stdout.match(/[┤┼]/g).length).toBeGreaterThan(20);
});

test("a count that is no whole number is refused", () => {
  const { status, stderr } = run("--points", "many");
  expect(status).toBe(1);
  expect(stderr).toContain('--points is "many"');
});
