import { tensor } from "cotangent";
import fc from "fast-check";

export const DTYPES = [
  "bool",
  "int32",
  "uint32",
  "float16",
  "bfloat16",
  "float32",
  "float64",
  "complex64",
  "complex128",
];

export const contents = (x) => ({ dtype: x.dtype, shape: [...x.shape], data: [...x.data()] });

export const contentsByName = (tensors) => new Map(Object.entries(tensors).map(([name, x]) => [name, contents(x)]));

const elementOf = (dtype) =>
  ({ bool: fc.boolean(), int32: fc.integer(), uint32: fc.nat(2 ** 32 - 1) })[dtype] ??
  fc.oneof(fc.float(), fc.double());

/** Tensors of every dtype, with NaNs, infinities, empty axes and transposed views among them. */
export const anyTensor = fc
  .tuple(fc.constantFrom(...DTYPES), fc.array(fc.nat(3), { maxLength: 3 }), fc.boolean())
  .chain(([dtype, shape, isView]) => {
    const length = shape.reduce((a, b) => a * b, dtype.startsWith("complex") ? 2 : 1);
    return fc.array(elementOf(dtype), { minLength: length, maxLength: length }).map((data) => {
      const x = tensor(data, { dtype, shape });
      return isView ? x.transpose() : x;
    });
  });

export const anyName = fc.oneof(
  fc.constantFrom("__proto__", "constructor", "größe", "a/b", "a.b", "x.npy", "0", ""),
  fc.string({ unit: "grapheme" }).filter((name) => !name.includes("\0")),
);

export const check = (property, numRuns = 100) => fc.assert(property, { seed: 6, numRuns });

/** A safetensors file with any header. */
export function safetensorsWith(header, data = []) {
  const text = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer), text, Buffer.from(data)]);
}
