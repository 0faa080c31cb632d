// The table of primitives. Dtypes and devices are found by staging each primitive's samples.
import { explain, zeros } from "cotangent";
import { primitives } from "cotangent/registry";

const FAMILIES = { half: "float16", float32: "float32", float64: "float64", complex: "complex128" };
const CPU_ONLY = ["routine", "host"];

/** The kernels of a sample whose floating-point inputs are `float`. Null if the primitive refuses that. */
function kernelsOf(primitive, { inputs, params, complete = (xs) => xs }, float) {
  const args = inputs.map(({ shape, dtype = "float64" }) =>
    zeros(shape, { dtype: dtype === "float64" ? float : dtype }),
  );
  try {
    return explain((...xs) => primitive.apply(complete(xs), params), ...args).kernels;
  } catch (error) {
    if (float === "float64") throw error;
    return null;
  }
}

function dtypesOf(primitive) {
  const dtypesIn = ({ inputs }) => inputs.map(({ dtype = "float64" }) => dtype);
  const real = primitive.samples.find((sample) => dtypesIn(sample).includes("float64"));
  if (real) return Object.keys(FAMILIES).filter((name) => kernelsOf(primitive, real, FAMILIES[name]));
  return [...new Set(primitive.samples.flatMap(dtypesIn).map((dtype) => dtype.replace(/^complex.*/, "complex")))];
}

function devicesOf(primitive) {
  const kernels = primitive.samples.flatMap((sample) => kernelsOf(primitive, sample, "float64"));
  return kernels.some(({ kind }) => CPU_ONLY.includes(kind)) ? "CPU" : "CPU, GPU";
}

const indices = (list) => (list === "all" ? "all" : (list ?? []).join(", "));

function row(primitive) {
  const { name, saves, vjp, unusedGradients, differentiable } = primitive;
  const saved = ["inputs", "outputs"]
    .filter((side) => saves?.[side]?.length)
    .map((side) => `${side} ${indices(saves[side])}`);
  const savedText = differentiable === false ? "not differentiable" : vjp ? "varies by call" : saved.join("; ");
  return [`\`${name}\``, dtypesOf(primitive).join(", "), devicesOf(primitive), savedText, indices(unusedGradients)];
}

export function primitivesPage() {
  const rows = primitives()
    .sort((a, b) => a.name.localeCompare(b.name))
    .map(row);
  const table = [
    ["Primitive", "Dtypes", "Devices", "Saved for the backward pass", "Unused-gradient indices"],
    Array(5).fill("---"),
    ...rows,
  ];
  return `# Table of primitives

Every operation is one of these ${rows.length} primitives, or is composed of them. The table is generated from the registry.

- **Dtypes** are the differentiable ones that a primitive takes, or its integer ones if it takes no other. "half" is \`float16\` and \`bfloat16\`; "complex" is \`complex64\` and \`complex128\`. Arithmetic, comparisons, reductions, layout and indexing take integers too.
- **Devices**: the GPU has no \`float64\` or \`complex128\`.
- **Saved** inputs and outputs, by index, are all that a tape keeps alive.
- **Unused-gradient indices** are the outputs for which a tape builds no zero cotangent.

${table.map((cells) => `| ${cells.join(" | ")} |`).join("\n")}
`;
}
