/** The text of failures. */

import { showType } from "../src/core/show.js";
import { Tensor } from "../src/core/tensor.js";
import { flattenLeaves } from "../src/core/tree.js";
import type { Mismatch } from "./judge.js";
import type { Mode } from "./subject.js";

const MAX_SHOWN = 64;

/** With all digits, so that it can be pasted into a test. */
function showValue(value: unknown): string {
  if (!(value instanceof Tensor)) return ArrayBuffer.isView(value) ? `[${value}]` : String(value);
  if (value.size > MAX_SHOWN) return `${showType(value)} [${value.data().subarray(0, MAX_SHOWN).join(", ")}, and more]`;
  const nested = (item: unknown): string => (Array.isArray(item) ? `[${item.map(nested).join(", ")}]` : `${item}`);
  return `${showType(value)} ${nested(value.toArray())}`;
}

export type Row = readonly [label: string, text: string];

export function argumentRows(label: string, root: string, args: readonly unknown[]): Row[] {
  const [leaves, structure] = flattenLeaves("checkGradients", root, args);
  return structure.paths(root).map((path, i) => [i === 0 ? label : "", `${path} = ${showValue(leaves[i])}`]);
}

export const table = (heading: string, rows: readonly Row[]): string =>
  [heading, ...rows.map(([label, text]) => `  ${(label && `${label}:`).padEnd(16)}${text}`)].join("\n");

/** Such as "order 2, forward over reverse mode". */
export const showModes = (modes: readonly Mode[]): string =>
  `order ${modes.length}, ${modes.toReversed().join(" over ")} mode`;

const digits = (value: number): string => `${Number(value.toPrecision(9))}`;

export function mismatchHeading({ subject: { modes }, mode }: Mismatch): string {
  if (mode !== "adjoint") return `wrong derivative at ${showModes([...modes, mode])}`;
  const inner = modes.length > 0 ? `, over ${modes.toReversed().join(" over ")} mode` : "";
  return `forward and reverse mode disagree at order ${modes.length + 1}${inner}`;
}

export function mismatchRows({ subject, mode, input, output, seed, analytic, numeric, error }: Mismatch): Row[] {
  const rows: Row[] = [
    ["derivative of", output === null ? "a random combination of the outputs" : subject.outputs.describe(output)],
    ["by", `${subject.inputs.describe(input)}, which is ${subject.point[input]}`],
  ];
  if (seed !== 1)
    rows.push([mode === "forward" ? "tangent" : "cotangent", `${digits(seed)} (with 1 the rule is right)`]);
  if (mode === "adjoint") return [...rows, ["reverse", digits(analytic)], ["forward", digits(numeric)]];
  const bound = error < 1e-9 * Math.abs(numeric) || error < 1e-300 ? "" : ` ± ${error.toExponential(0)}`;
  return [...rows, ["analytic", digits(analytic)], ["numeric", digits(numeric) + bound]];
}
