/** NumPy's format for several arrays: a zip of .npy files. */

import { Inflate, type UnzipFileInfo, unzipSync, ZipPassThrough, zipSync } from "fflate";
import { checkOptions, checkSurplus } from "../core/checks.js";
import type { Tensor } from "../core/tensor.js";
import { DTYPES } from "../kernels/dtype.js";
import { joined } from "../kernels/runs.js";
import { type Bytes, toBytes, viewOf } from "./bytes.js";
import { entriesOf, type NamedTensors } from "./elements.js";
import { showStart, within } from "./errors.js";
import { asMember, chosenMembers, type DecodeOptions } from "./members.js";
import { MAX_NPY_HEADER, parseNpyHeader, readNpy, writeNpy } from "./npy.js";

const NAME = "decodeNpz";
const MAX_UNZIPPED_BYTES = 2 ** 32 - 1;
const [STORED, DEFLATE] = [0, 8];
/** Stands in a 32-bit field whose value is in a zip64 record. */
const ELSEWHERE = 2 ** 32 - 1;

interface Member extends UnzipFileInfo {
  readonly checksum: number;
  /** Where its local header is. */
  readonly offset: number;
}

/** The `zip` command writes UTF-8 names without marking them so. */
const filenameDecoder = (name: Uint8Array): string => new TextDecoder().decode(name);

function unzipping<T>(run: () => T): T {
  try {
    return run();
  } catch (cause) {
    throw new Error(
      `${NAME}: the zip archive is truncated or damaged (${(cause as Error).message}); copy or write it again`,
      { cause },
    );
  }
}

/** fflate lists the members, but tells neither their checksums nor their places, so those come from the directory. */
function listMembers(bytes: Uint8Array): Member[] {
  const listed: UnzipFileInfo[] = [];
  unzipSync(bytes, { filenameDecoder, filter: (member) => listed.push(member) < 0 });
  const view = viewOf(bytes);
  const [half, word] = [(at: number) => view.getUint16(at, true), (at: number) => view.getUint32(at, true)];
  let end = bytes.length - 22;
  while (word(end) !== 0x06054b50) end--;
  let at = word(end + 16) === ELSEWHERE ? word(word(end - 12) + 48) : word(end + 16);
  const members = listed.map((member) => {
    if (word(at) !== 0x02014b50) throw new Error("its directory is out of place");
    const [checksum, offset] = [word(at + 16), word(at + 42)];
    const local = offset === ELSEWHERE ? null : bytes.subarray(offset + 30, offset + 30 + half(offset + 26));
    if (local && `${local}` !== `${bytes.subarray(at + 46, at + 46 + half(at + 28))}`)
      throw new Error("a member's two names differ");
    at += 46 + half(at + 28) + half(at + 30) + half(at + 32);
    return { ...member, checksum, offset };
  });
  if (at !== end && word(at) !== 0x06064b50) throw new Error("its directory has the wrong length");
  return members;
}

/** Enough of a compressed member to hold its .npy header. */
function startOf(bytes: Uint8Array, { offset, size }: Member): Uint8Array {
  const view = viewOf(bytes);
  const start = offset + 30 + view.getUint16(offset + 26, true) + view.getUint16(offset + 28, true);
  const parts: Uint8Array[] = [];
  let length = 0;
  const stream = new Inflate((part) => {
    parts.push(part);
    length += part.length;
  });
  for (let at = 0; at < size && length < MAX_NPY_HEADER; at += 4096)
    stream.push(bytes.subarray(start + at, start + Math.min(size, at + 4096)));
  return joined(parts);
}

/** fflate gives a CRC-32 only as that of a member being written. */
function checksumOf(contents: Uint8Array): number {
  const member = Object.assign(new ZipPassThrough(""), { ondata() {} });
  member.push(contents, true);
  return member.crc >>> 0;
}

function checkTotal(name: string, sizes: readonly number[]): void {
  const total = sizes.reduce((sum, size) => sum + size, 0);
  if (total > MAX_UNZIPPED_BYTES)
    throw new RangeError(`${name}: the arrays take ${total} bytes, past the size limit of 4 GiB; split the file`);
}

/** A small archive can claim gigabytes, so the claim is checked against the array's own header first. */
function checkClaims(name: string, archive: Uint8Array, member: Member): void {
  const { compression, originalSize, offset } = member;
  if (compression !== STORED && compression !== DEFLATE)
    throw new TypeError(
      `${name}: its compression method, ${compression}, is not supported; use numpy.savez_compressed`,
    );
  if (compression === DEFLATE && originalSize > MAX_NPY_HEADER && offset !== ELSEWHERE)
    parseNpyHeader(
      name,
      unzipping(() => startOf(archive, member)),
      originalSize,
    );
}

/** Archivers add folders, and macOS its resource forks. */
const isArray = ({ name }: UnzipFileInfo): boolean => !name.endsWith("/") && !name.startsWith("__MACOSX/");

const keyOf = ({ name }: UnzipFileInfo): string => name.replace(/\.npy$/, "");

/**
 * Reads a `.npz` file, stored or compressed, and gives its tensors by name.
 * @example
 * ```ts
 * import { tensor } from "cotangent";
 * import { decodeNpz, encodeNpz } from "cotangent/io";
 *
 * const bytes = encodeNpz({ w: tensor([1, 2]), b: tensor([3]) }, { compress: true });
 * console.log(decodeNpz(bytes).w.toArray()); // [ 1, 2 ]
 * ```
 * @group Files
 */
export function decodeNpz(bytes: Bytes, options?: DecodeOptions): Record<string, Tensor>;
/** As the callback of `map`, which passes an index next. */
export function decodeNpz(bytes: Bytes): Record<string, Tensor>;
export function decodeNpz(bytes: Bytes, options?: DecodeOptions): Record<string, Tensor> {
  checkSurplus("decodeNpz", arguments, 2);
  const archive = toBytes(NAME, bytes);
  if (archive[0] !== 0x50 || archive[1] !== 0x4b)
    throw new TypeError(
      `${NAME}: this is not a .npz (zip) file: ${showStart(archive)}; write it with numpy.savez, or for one array use decodeNpy`,
    );
  const members = new Map<string, Member>();
  for (const member of unzipping(() => listMembers(archive)).filter(isArray)) {
    const key = keyOf(member);
    if (members.has(key)) throw new RangeError(`${within(NAME, key)}: two arrays have this name; write the file again`);
    members.set(key, member);
  }
  const chosen = chosenMembers(NAME, members, options);
  checkTotal(
    NAME,
    chosen.map(([, { size, originalSize }]) => Math.max(size, originalSize)),
  );
  for (const [key, member] of chosen) asMember(key, members, () => checkClaims(within(NAME, key), archive, member));
  const wanted = new Set(chosen.map(([, { name }]) => name));
  const files = unzipping(() => unzipSync(archive, { filenameDecoder, filter: ({ name }) => wanted.has(name) }));
  const read = (name: string, member: Member): Tensor => {
    const contents = files[member.name];
    delete files[member.name];
    if (checksumOf(contents) !== member.checksum)
      throw new Error(`${name}: its checksum (CRC-32) is wrong, so the file is damaged; copy or write it again`);
    return readNpy(name, contents);
  };
  return Object.fromEntries(
    chosen.map(([key, member]) => [key, asMember(key, members, () => read(within(NAME, key), member))]),
  );
}

/**
 * The bytes of a `.npz` file, as `numpy.savez` writes it, or with `compress` as `numpy.savez_compressed` does.
 * @group Files
 */
export function encodeNpz(
  tensors: NamedTensors,
  options: { readonly compress?: boolean } = {},
): Uint8Array<ArrayBuffer> {
  checkSurplus("encodeNpz", arguments, 2);
  const { compress = false } = checkOptions("encodeNpz", options, ["compress"]);
  const entries = entriesOf("encodeNpz", tensors);
  checkTotal(
    "encodeNpz",
    entries.map(([, { size, dtype }]) => size * DTYPES[dtype].bytes),
  );
  const files = entries.map(([key, tensor]) => {
    // Python would cut the name short there.
    if (key.includes("\0")) throw new TypeError(`${within("encodeNpz", key)}: a name cannot hold a NUL; rename it`);
    return [`${key}.npy`, writeNpy(within("encodeNpz", key), tensor)];
  });
  // A fixed date, so that equal tensors give equal files.
  return zipSync(Object.fromEntries(files), { level: compress ? 6 : 0, mtime: new Date(1980, 0, 1) });
}
