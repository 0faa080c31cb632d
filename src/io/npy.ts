/** NumPy's format for one array: a magic string, a header that is a Python dictionary, then the values. */

import { checkSurplus } from "../core/checks.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorLike } from "../core/tree-types.js";
import { DTYPES } from "../kernels/dtype.js";
import { range, type Shape } from "../kernels/layout.js";
import { joined } from "../kernels/runs.js";
import { toTensor } from "../primitives/operands.js";
import { permute } from "../primitives/structural.js";
import { type Bytes, toBytes, viewOf } from "./bytes.js";
import { bytesOf, checkedLength, checkRank, fromStored } from "./elements.js";
import { showStart, showStored, sizeMismatch } from "./errors.js";
import { STORED_TYPES, type StoredType, storedTypeOf } from "./stored-types.js";

const MAGIC = Uint8Array.from("\x93NUMPY", (character) => character.charCodeAt(0));

/** Where the values start at the latest. */
export const MAX_NPY_HEADER = 2 ** 20;

interface Header {
  readonly stored: StoredType;
  readonly shape: Shape;
  readonly isBigEndian: boolean;
  readonly isFortran: boolean;
  readonly dataStart: number;
}

/** One field of the dictionary. Anything but a string, a name or a flat tuple does not match. */
const FIELD = /\s*(['"])(\w+)\1\s*:\s*('[^']*'|"[^"]*"|\w+|\([^()]*\))\s*(?:,|$)/gy;

function parseFields(name: string, text: string): { descr: string; isFortran: boolean; shape: number[] } {
  if (/['"]descr['"]\s*:\s*\[/.test(text))
    throw new TypeError(`${name}: the array is structured (it has named fields); save each field as its own array`);
  const body = text.startsWith("{") && text.endsWith("}") ? text.slice(1, -1).trim() : "";
  const found = [...body.matchAll(FIELD)];
  const fields = new Map(found.map((match) => [match[2], match[3]]));
  const [descr = "", order = "", tuple = ""] = ["descr", "fortran_order", "shape"].map((field) => fields.get(field));
  const sizes = tuple
    .slice(1, -1)
    .split(",")
    .map((size) => size.trim());
  if (sizes.at(-1) === "") sizes.pop();
  const isWhole = found.length === 3 && found.map((match) => match[0]).join("") === body;
  // Python 2 wrote an L after a long integer.
  const hasShape = tuple.startsWith("(") && sizes.every((size) => /^-?\d+L?$/.test(size));
  if (!isWhole || !hasShape || !/^['"]/.test(descr) || !/^(True|False)$/.test(order))
    throw new SyntaxError(
      `${name}: the header ${JSON.stringify(text.slice(0, 120))} is not a dictionary of descr, fortran_order and shape; the file is damaged`,
    );
  return {
    descr: descr.slice(1, -1),
    isFortran: order === "True",
    shape: sizes.map((size) => Number.parseInt(size, 10)),
  };
}

function storedTypeFor(name: string, descr: string): StoredType {
  const code = descr.replace(/^[<>|=]/, "").replace(/^\?$/, "b1");
  const stored = STORED_TYPES.find(({ npy }) => npy === code);
  if (stored) return stored;
  if (code.startsWith("O"))
    throw new TypeError(
      `${name}: the array holds pickled Python objects, which only Python can read; save it with a numeric dtype`,
    );
  throw new TypeError(
    `${name}: the dtype ${show(descr)} is not supported; save the array as booleans, integers, float16 to float64, complex64 or complex128`,
  );
}

/**
 * Checks everything about a file but its values.
 * @param start At least its header.
 * @param length The size of the whole file.
 */
export function parseNpyHeader(name: string, start: Uint8Array, length: number): Header {
  if (length === 0 || start.subarray(0, MAGIC.length).some((byte, i) => byte !== MAGIC[i])) {
    const hint =
      start[0] === 0x50 && start[1] === 0x4b ? "for a zip of arrays use decodeNpz" : "write it with numpy.save";
    throw new TypeError(`${name}: this is not a .npy file: ${showStart(start)}, not NumPy's magic string; ${hint}`);
  }
  const [major, minor] = start.subarray(6, 8);
  const textStart = major === 1 ? 10 : 12;
  if (start.length < textStart) throw sizeMismatch(name, "the start of the header", textStart, start.length);
  if (major < 1 || major > 3 || minor !== 0)
    throw new RangeError(`${name}: format version ${major}.${minor} is not known; versions 1.0 to 3.0 can be read`);
  const dataStart = textStart + (major === 1 ? viewOf(start).getUint16(8, true) : viewOf(start).getUint32(8, true));
  if (dataStart > length) throw sizeMismatch(name, "the header", dataStart, length);
  if (dataStart > MAX_NPY_HEADER)
    throw new RangeError(`${name}: the header takes ${dataStart} bytes, past the limit of 1 MiB; write the file again`);
  const text = new TextDecoder().decode(start.subarray(textStart, dataStart));
  const { descr, isFortran, shape } = parseFields(name, text.trim().replace(/\s+/g, " "));
  const stored = storedTypeFor(name, descr);
  const needed = checkedLength(name, stored, shape);
  if (needed !== length - dataStart) throw sizeMismatch(name, showStored(descr, shape), needed, length - dataStart);
  return { stored, shape, isFortran, isBigEndian: descr.startsWith(">"), dataStart };
}

function swapBytes(bytes: Uint8Array, width: number): void {
  for (let start = 0; start < bytes.length; start += width)
    for (let low = start, high = start + width - 1; low < high; low++, high--) {
      const byte = bytes[low];
      bytes[low] = bytes[high];
      bytes[high] = byte;
    }
}

export function readNpy(name: string, bytes: Uint8Array): Tensor {
  const { stored, shape, isBigEndian, isFortran, dataStart } = parseNpyHeader(name, bytes, bytes.length);
  const values = bytes.slice(dataStart);
  if (isBigEndian) swapBytes(values, stored.bytes / DTYPES[stored.dtype].planes);
  if (!isFortran) return fromStored(name, stored, shape, values);
  return permute(fromStored(name, stored, shape.toReversed(), values), { order: range(shape.length).reverse() });
}

export function writeNpy(name: string, tensor: Tensor): Uint8Array<ArrayBuffer> {
  const { shape, dtype } = tensor;
  checkRank(name, shape);
  const descr = (dtype === "bool" ? "|" : "<") + storedTypeOf(dtype).npy;
  const fields = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape.join(", ")}${shape.length === 1 ? "," : ""}), }`;
  // The values start at a multiple of 64 bytes.
  const length = Math.ceil((fields.length + 11) / 64) * 64 - 10;
  const text = new TextEncoder().encode(`${fields.padEnd(length - 1)}\n`);
  return joined([MAGIC, Uint8Array.of(1, 0, length & 255, length >> 8), text, bytesOf(name, tensor)]);
}

/**
 * Reads a `.npy` file, in either byte order and either memory order. Small integers widen to int32, and 64-bit ones
 * narrow if every value fits.
 * @example
 * ```ts
 * import { tensor } from "cotangent";
 * import { decodeNpy, encodeNpy } from "cotangent/io";
 *
 * const bytes = encodeNpy(tensor([[1, 2], [3, 4]]));
 * console.log(decodeNpy(bytes).toArray()); // [ [ 1, 2 ], [ 3, 4 ] ]
 * ```
 * @group Files
 */
export function decodeNpy(bytes: Bytes): Tensor {
  checkSurplus("decodeNpy", arguments, 1);
  return readNpy("decodeNpy", toBytes("decodeNpy", bytes));
}

/**
 * The bytes of a `.npy` file, for `numpy.load`. NumPy has no bfloat16: that is written as JAX writes it, for
 * `jax.numpy.load`.
 * @group Files
 */
export function encodeNpy(x: TensorLike): Uint8Array<ArrayBuffer> {
  checkSurplus("encodeNpy", arguments, 1);
  return writeNpy("encodeNpy", toTensor("encodeNpy", x));
}
