import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";

// Made-up data that lie on the model, so the parameters that made them are the certified ones.
const rows = Array.from({ length: 8 }, (_, i) => {
  const x = i / 2;
  return `  ${(240 * Math.exp(-((x - 1.5) ** 2) / 4) + 0.5 * Math.cos((2 * Math.PI * x) / 3)).toExponential(15)}  ${x}E0`;
});
const FILE = `Data:          1 Response  (y)

Model:         Miscellaneous Class
               y = b1*exp[ -(x-b2)**2 / 4 ]
                   + b3*cos( 2*pi*x/3 )  +  e

        Start 1     Start 2           Parameter     Standard Deviation
  b1 =   50         200           2.4000000000E+02  0.0E+00
  b2 =    3           1           1.5000000000E+00  0.0E+00
  b3 =   -2           1           5.0000000000E-01  0.0E+00

Number of Observations:                           8

Data:   y          x
${rows.join("\n")}
`;

test("the example fits the model in a StRD file, and names the fault in a bad one", () => {
  const folder = mkdtempSync(join(tmpdir(), "cotangent-"));
  const files = {
    "short.dat": FILE.replace(`${rows[7]}\n`, ""),
    "formula.dat": FILE.replace("exp", "gamma"),
    "other.dat": "x,y\n1,2\n",
    "bump.dat": FILE.replaceAll("\n", "\r\n"),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const paths = Object.keys(files).map((name) => join(folder, name));
  const { stdout, stderr, status } = spawnSync(process.execPath, ["examples/nist.js", ...paths], { encoding: "utf8" });
  rmSync(folder, { recursive: true });

  const digits = [...stdout.matchAll(/^bump\.dat, start \d: ([\d.]+) digits, converged/gm)].map(([, count]) => +count);
  expect(digits).toHaveLength(2);
  expect(Math.min(...digits)).toBeGreaterThan(8);
  expect(stderr).toMatch(
    /short\.dat: it has 7 rows.*\n.*formula\.dat: cannot read "gamma".*\n.*other\.dat: this is not a StRD/s,
  );
  expect(status).toBe(1);
});
