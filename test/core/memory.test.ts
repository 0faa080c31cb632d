import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

// In a process of its own, with no forced collection and no turn of the event loop.
const TRAINING = `
  import { crossEntropy, grad, jit, linspace, tree, zeros } from "cotangent";
  const x = linspace(-1, 1, 64 * 64).reshape([64, 64]).mul(40).sin();
  const labels = zeros([64], { dtype: "int32" });
  const loss = (p) => crossEntropy(x.matmul(p.w).tanh().matmul(p.v), labels).mean();
  const eager = (p) => tree.map((value, slope) => value.sub(slope.mul(0.01)), p, grad(loss)(p));
  const step = process.argv[1] === "jit" ? jit(eager) : eager;
  let params = { w: x.slice(null, [0, 32]), v: x.slice([0, 32], [0, 10]) };
  const peaks = [];
  for (let i = 1; i <= 20000; i++) {
    params = step(params);
    if (i % 5000 === 0) peaks.push(process.resourceUsage().maxRSS / 1024);
  }
  console.log(JSON.stringify(peaks));
`;

test.each(["eager", "jit"])("20,000 synchronous %s training steps with nothing disposed keep memory flat", (mode) => {
  const peaks = JSON.parse(
    execFileSync(process.execPath, ["--input-type=module", "-e", TRAINING, mode], { encoding: "utf8" }),
  );
  // A leak of the parameters alone would add 90 MB over the last 10,000 steps.
  expect(peaks[3] - peaks[1]).toBeLessThan(30);
});
