/** The safetensors format: the length of a JSON header, the header, then every tensor's values with no gaps. */

import { checkSurplus } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorType } from "../core/type.js";
import { BYTES, DTYPES } from "../kernels/dtype.js";
import { joined } from "../kernels/runs.js";
import { type Bytes, toBytes, viewOf } from "./bytes.js";
import { bytesOf, checkRank, entriesOf, fromStored, type NamedTensors } from "./elements.js";
import { within } from "./errors.js";
import { asMember, chosenMembers, type DecodeOptions } from "./members.js";
import { checkMetadata, dataStartOf, MAX_HEADER_BYTES, METADATA, PAIRED, parseHeader } from "./safetensors-header.js";
import { storedTypeOf } from "./stored-types.js";

/** The pieces of a file, in order. */
export function layOut(
  name: string,
  tensors: readonly (readonly [key: string, type: TensorType, bytes: Uint8Array])[],
  metadata: Readonly<Record<string, string>>,
): Uint8Array[] {
  const paired = tensors.filter(([, { dtype }]) => dtype === "complex128").map(([key]) => key);
  const all = paired.length > 0 ? { ...metadata, [PAIRED]: JSON.stringify(paired) } : metadata;
  // The widest elements go first, so that each tensor is aligned for readers that map the file.
  const widthOf = ({ dtype }: TensorType): number => Math.min(DTYPES[dtype].bytes, BYTES.f64);
  const ordered = tensors.toSorted((a, b) => widthOf(b[1]) - widthOf(a[1]));
  const starts = new Map<string, number>();
  let at = 0;
  for (const [key, , bytes] of ordered) {
    starts.set(key, at);
    at += bytes.length;
  }
  const entries = tensors.map(([key, { dtype, shape }, bytes]) => {
    const [code, start] = [storedTypeOf(dtype).safetensors, starts.get(key) as number];
    const sizes = checkRank(within(name, key), code ? shape : [...shape, 2]);
    return [key, { dtype: code ?? "F64", shape: sizes, data_offsets: [start, start + bytes.length] }];
  });
  const text = new TextEncoder().encode(
    JSON.stringify({ ...(Object.keys(all).length > 0 && { [METADATA]: all }), ...Object.fromEntries(entries) }),
  );
  const length = Math.ceil(text.length / 8) * 8;
  if (length > MAX_HEADER_BYTES)
    throw new RangeError(
      `${name}: the header would take ${length} bytes, past the size limit of 100 MB; keep large data in tensors`,
    );
  const header = new Uint8Array(8 + length).fill(32);
  viewOf(header).setBigUint64(0, BigInt(length), true);
  header.set(text, 8);
  return [header, ...ordered.map(([, , bytes]) => bytes)];
}

/**
 * The contents of a safetensors file.
 * @group Files
 */
export interface Safetensors {
  /** The tensors by name. */
  readonly tensors: Record<string, Tensor>;
  /** The file's free text; empty if it has none. */
  readonly metadata: Record<string, string>;
}

/**
 * Reads a safetensors file. Small integers widen to int32, 64-bit ones narrow if every value fits, and 8-bit floats
 * widen exactly.
 * @example
 * ```ts
 * import { tensor } from "cotangent";
 * import { decodeSafetensors, encodeSafetensors } from "cotangent/io";
 *
 * const bytes = encodeSafetensors({ "head.weight": tensor([1, 2]) }, { format: "pt" });
 * const { tensors, metadata } = decodeSafetensors(bytes);
 * console.log(tensors["head.weight"].toArray(), metadata); // [ 1, 2 ] { format: 'pt' }
 * ```
 * @group Files
 */
export function decodeSafetensors(bytes: Bytes, options?: DecodeOptions): Safetensors;
/** As the callback of `map`, which passes an index next. */
export function decodeSafetensors(bytes: Bytes): Safetensors;
export function decodeSafetensors(bytes: Bytes, options?: DecodeOptions): Safetensors {
  const name = "decodeSafetensors";
  checkSurplus(name, arguments, 2);
  const file = toBytes(name, bytes);
  const { entries, metadata } = parseHeader(name, file.subarray(8, dataStartOf(name, file, file.length)), file.length);
  const tensors = chosenMembers(name, entries, options).map(([key, { type, start, end }]) =>
    asMember(key, entries, () => {
      const { stored, shape } = type();
      return [key, fromStored(within(name, key), stored, shape, file.slice(start, end))];
    }),
  );
  return { tensors: Object.fromEntries(tensors), metadata };
}

/**
 * The bytes of a safetensors file. The format has no complex128: other readers see that as float64 with a last axis
 * of 2.
 * @group Files
 */
export function encodeSafetensors(
  tensors: NamedTensors,
  metadata: Readonly<Record<string, string>> = {},
): Uint8Array<ArrayBuffer> {
  const name = "encodeSafetensors";
  checkSurplus(name, arguments, 2);
  if (PAIRED in checkMetadata(name, metadata))
    throw new RangeError(`${name}: the metadata "${PAIRED}" is reserved; use another name`);
  const entries = entriesOf(name, tensors).map(([key, tensor]) => {
    if (key === METADATA)
      throw new RangeError(`${name}: the format reserves the name "${METADATA}"; rename the tensor`);
    return [key, tensor, bytesOf(within(name, key), tensor)] as const;
  });
  return joined(layOut(name, entries, metadata));
}
