/** The safetensors format: the length of a JSON header, the header, then every tensor's values with no gaps. */

import { checkSurplus } from "../core/checks.js";
import { isPlainObject } from "../core/key.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import type { TensorType } from "../core/type.js";
import { BYTES, DTYPES } from "../kernels/dtype.js";
import type { Shape } from "../kernels/layout.js";
import { type Bytes, joined, toBytes, viewOf } from "./bytes.js";
import { bytesOf, checkedLength, checkRank, entriesOf, fromStored, type NamedTensors } from "./elements.js";
import { showStart, showStored, sizeMismatch, within } from "./errors.js";
import { STORED_TYPES, type StoredType, storedTypeOf } from "./stored-types.js";

export const METADATA = "__metadata__";
/** The format has no complex128. This entry of the metadata lists the tensors that are pairs of F64 standing for it. */
const PAIRED = "cotangent.complex128";
/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

interface Entry {
  readonly key: string;
  readonly stored: StoredType;
  readonly shape: Shape;
  /** From the end of the header. */
  readonly start: number;
  readonly end: number;
}

/**
 * Where the values start.
 * @param start The first bytes of the file: at least 9, if it has so many.
 */
export function dataStartOf(name: string, start: Uint8Array, fileLength: number): number {
  if (fileLength < 10) throw sizeMismatch(name, "the shortest safetensors header", 10, fileLength);
  if (!/[{\s]/.test(String.fromCharCode(start[8])))
    throw new TypeError(`${name}: this is not a safetensors file: ${showStart(start)}, and has no JSON header`);
  const length = Number(viewOf(start).getBigUint64(0, true));
  if (length > MAX_HEADER_BYTES)
    throw new RangeError(
      `${name}: the header claims ${length} bytes, past the size limit of 100 MB; the file is damaged`,
    );
  if (8 + length > fileLength) throw sizeMismatch(name, "the header", length, fileLength - 8);
  return 8 + length;
}

export function parseJson(name: string, what: string, text: string | Uint8Array): unknown {
  try {
    return JSON.parse(typeof text === "string" ? text : new TextDecoder("utf-8", { fatal: true }).decode(text));
  } catch (cause) {
    throw new SyntaxError(`${name}: ${what} is not valid JSON (${(cause as Error).message}); the file is damaged`, {
      cause,
    });
  }
}

function checkMetadata(name: string, metadata: unknown): Record<string, string> {
  if (!isPlainObject(metadata))
    throw new TypeError(`${name}: the metadata is ${show(metadata)}; it must be an object of strings`);
  for (const [key, value] of Object.entries(metadata))
    if (typeof value !== "string")
      throw new TypeError(`${name}: the metadata ${show(key)} is ${show(value)}; its values must be strings`);
  return metadata as Record<string, string>;
}

function parseEntry(name: string, key: string, fields: unknown, isPaired: boolean): Entry {
  const {
    dtype,
    shape: sizes,
    data_offsets: offsets,
  } = isPlainObject(fields) ? fields : ({} as Record<string, unknown>);
  const stored = STORED_TYPES.find(({ safetensors }) => safetensors && safetensors === dtype);
  if (!stored)
    throw new TypeError(
      `${name}: the dtype ${show(dtype)} is not supported; the dtypes are ${STORED_TYPES.flatMap(({ safetensors }) => safetensors ?? []).join(", ")}`,
    );
  const needed = checkedLength(name, stored, sizes);
  const shape = sizes as Shape;
  if (!Array.isArray(offsets) || offsets.length !== 2 || !offsets.every((at) => Number.isSafeInteger(at) && at >= 0))
    throw new RangeError(`${name}: the data offsets are ${show(offsets)}, not a start and an end; the file is damaged`);
  const [start, end] = offsets;
  if (end - start !== needed)
    throw new RangeError(
      `${name}: the file is inconsistent: ${showStored(dtype as string, shape)} take ${needed} bytes, but the offsets are ${start} to ${end}`,
    );
  if (!isPaired) return { key, stored, shape, start, end };
  if (dtype !== "F64" || shape.at(-1) !== 2)
    throw new RangeError(`${name}: the file is inconsistent: it is listed as complex128, but is not pairs of F64`);
  return { key, stored: storedTypeOf("complex128"), shape: shape.slice(0, -1), start, end };
}

/** Checks everything about a file but its values. */
export function parseHeader(
  name: string,
  text: Uint8Array,
  dataLength: number,
): { entries: Entry[]; metadata: Record<string, string> } {
  const header = parseJson(name, "the header", text);
  if (!isPlainObject(header)) throw new TypeError(`${name}: the header is ${show(header)}; the file is damaged`);
  const { [METADATA]: given, ...tensors } = header;
  const { [PAIRED]: list = "[]", ...metadata } = checkMetadata(name, given ?? {});
  const paired = new Set([parseJson(name, `the metadata "${PAIRED}"`, list)].flat());
  const entries = Object.entries(tensors).map(([key, fields]) =>
    parseEntry(within(name, key), key, fields, paired.has(key)),
  );
  let at = 0;
  for (const { key, start, end } of entries.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    if (start !== at)
      throw new RangeError(
        `${within(name, key)}: the file is inconsistent: the data offset is ${start}, but the tensors before it end at ${at}, which leaves ${start < at ? "an overlap" : "a gap"}`,
      );
    at = end;
  }
  if (at !== dataLength) throw sizeMismatch(name, "the tensors", at, dataLength);
  return { entries, metadata };
}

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
 * widen to float16.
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
export function decodeSafetensors(bytes: Bytes): Safetensors {
  const name = "decodeSafetensors";
  checkSurplus(name, arguments, 1);
  const file = toBytes(name, bytes);
  const dataStart = dataStartOf(name, file, file.length);
  const { entries, metadata } = parseHeader(name, file.subarray(8, dataStart), file.length - dataStart);
  const tensors = entries.map(({ key, stored, shape, start, end }) => [
    key,
    fromStored(within(name, key), stored, shape, file.slice(dataStart + start, dataStart + end)),
  ]);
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
