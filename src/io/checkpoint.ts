/** Whole trees in files, on Node. */

import type { FileHandle } from "node:fs/promises";
import { checkOptions, checkSurplus } from "../core/checks.js";
import { backendFor } from "../core/placement.js";
import { show } from "../core/show.js";
import { denseElements } from "../core/storage.js";
import type { Tensor } from "../core/tensor.js";
import type { Device } from "../kernels/device.js";
import { toBytes } from "./bytes.js";
import { bytesOf, fromStored } from "./elements.js";
import { sizeMismatch, within } from "./errors.js";
import { describe, rebuild } from "./outline.js";
import { dataStartOf, layOut, parseHeader, parseJson } from "./safetensors.js";

const VERSION_FIELD = "cotangent.version";
const TREE_FIELD = "cotangent.tree";
const VERSION = "1";
/** Node reads less than 2 GiB in one call. */
const READ_BYTES = 2 ** 30;

interface Builtins {
  "fs/promises": typeof import("node:fs/promises");
  url: typeof import("node:url");
}

/** The specifier is computed, so that a bundler for browsers leaves it alone. */
function builtin<Module extends keyof Builtins>(name: string, module: Module): Promise<Builtins[Module]> {
  if (!globalThis.process?.versions?.node)
    throw new Error(`${name}: there is no file system here; in a browser use encodeSafetensors and decodeSafetensors`);
  return import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${module}`);
}

function checkPath(name: string, path: string | URL): void {
  if (!(path instanceof URL) && (typeof path !== "string" || path === ""))
    throw new TypeError(`${name}: the path is ${show(path)}; give a file's path or URL as the first argument`);
}

/** Keeps the system's `code`, by which callers tell a missing file from a damaged one. */
function fileError(name: string, what: string, cause: unknown): unknown {
  const { code, syscall, message } = cause as NodeJS.ErrnoException;
  return syscall ? Object.assign(new Error(`${name}: ${what} (${message})`, { cause }), { code }) : cause;
}

/** The values as they are now: training may go on, and donate the tensor, before the file is written. */
async function snapshot(tensor: Tensor): Promise<Uint8Array> {
  const elements = denseElements(tensor, "save");
  if (typeof elements === "number" || elements.loan) return bytesOf("save", tensor).slice();
  elements.holders++;
  try {
    return toBytes("save", await elements.read()).slice();
  } finally {
    elements.holders--;
  }
}

async function replaceFile(path: string | URL, parts: readonly Uint8Array[]): Promise<void> {
  const fs = await builtin("save", "fs/promises");
  const given = typeof path === "string" ? path : (await builtin("save", "url")).fileURLToPath(path);
  // A link keeps pointing at the file, and the file keeps its permissions.
  const target = await fs.realpath(given).catch(() => given);
  const previous = await fs.stat(target).catch(() => null);
  if (previous && !previous.isFile()) throw new Error(`save: ${given} is not a regular file; name a file to write`);
  const temporary = `${target}.${crypto.randomUUID().slice(0, 8)}.tmp`;
  const file = await fs.open(temporary, "wx", previous?.mode);
  try {
    try {
      // The umask may have taken bits from the mode. Some file systems have no modes, and refuse.
      if (previous) await file.chmod(previous.mode).catch(() => {});
      await fs.writeFile(file, parts);
      await file.sync();
    } finally {
      await file.close();
    }
    await fs.rename(temporary, target);
  } catch (error) {
    await fs.rm(temporary, { force: true });
    throw error;
  }
}

/** Saves land in the order of their calls, so that an earlier one that nobody awaited cannot replace a later one. */
let lastSave: Promise<unknown> = Promise.resolve();

/**
 * Writes a tree to one safetensors file, on Node. Its tensors may be on any device. The file is replaced in one step,
 * so a crash leaves the previous one whole.
 * @example
 * ```ts
 * import { mkdtempSync } from "node:fs";
 * import { tmpdir } from "node:os";
 * import { join } from "node:path";
 * import { tensor } from "cotangent";
 * import { load, save } from "cotangent/io";
 *
 * const path = join(mkdtempSync(join(tmpdir(), "run-")), "run.safetensors");
 * const run = { params: { w: tensor([1, 2]) }, step: 7 };
 * await save(path, run);
 * const { params, step } = await load<typeof run>(path);
 * console.log(params.w.toArray(), step); // [ 1, 2 ] 7
 * ```
 * @group Checkpoints
 */
export async function save(path: string | URL, tree: unknown): Promise<void> {
  checkSurplus("save", arguments, 2);
  checkPath("save", path);
  const [outline, tensors] = describe(tree);
  const metadata = { [VERSION_FIELD]: VERSION, [TREE_FIELD]: outline };
  const entries = Promise.all(
    Array.from(tensors, async ([key, tensor]) => [key, tensor.type, await snapshot(tensor)] as const),
  );
  const written = Promise.allSettled([entries, lastSave]).then(async () =>
    replaceFile(path, layOut("save", await entries, metadata)),
  );
  lastSave = written.catch(() => {});
  await written.catch((cause) => {
    throw fileError("save", `cannot write ${path}; any file that was there is unchanged`, cause);
  });
}

async function readRange(name: string, file: FileHandle, start: number, end: number): Promise<Uint8Array<ArrayBuffer>> {
  const bytes = new Uint8Array(end - start);
  for (let at = 0; at < bytes.length; ) {
    const { bytesRead } = await file.read(bytes, at, Math.min(READ_BYTES, bytes.length - at), start + at);
    if (bytesRead === 0) throw sizeMismatch(name, "its contents", end, start + at);
    at += bytesRead;
  }
  return bytes;
}

function checkVersion(name: string, version: string | undefined): void {
  if (version === undefined)
    throw new TypeError(
      `${name}: this safetensors file was not written by save (it has no format version); read it with decodeSafetensors`,
    );
  if (version !== VERSION)
    throw new RangeError(
      `${name}: the file has format version ${show(version)}, and this release reads version ${VERSION}; upgrade cotangent`,
    );
}

/**
 * Options of {@link load}.
 * @group Checkpoints
 */
export interface LoadOptions<Tree> {
  /** Where the tensors go. The default is the CPU. */
  readonly device?: Device;
  /** Needed if the tree held instances of registered classes: a tree with such instances in the same places. */
  readonly like?: Tree;
}

/**
 * Reads a tree that {@link save} wrote, on Node. If there is no such file, the error's `code` is `"ENOENT"`.
 * @group Checkpoints
 */
export async function load<Tree = unknown>(path: string | URL, options: LoadOptions<Tree> = {}): Promise<Tree> {
  checkSurplus("load", arguments, 2);
  checkPath("load", path);
  const { device, like } = checkOptions("load", options, ["device", "like"]);
  const backend = backendFor("load", device);
  const name = `load: ${path}`;
  const fs = await builtin("load", "fs/promises");
  let file: FileHandle | undefined;
  try {
    file = await fs.open(path);
    const { size } = await file.stat();
    const dataStart = dataStartOf(name, await readRange(name, file, 0, Math.min(size, 32)), size);
    const { entries, metadata } = parseHeader(name, await readRange(name, file, 8, dataStart), size - dataStart);
    checkVersion(name, metadata[VERSION_FIELD]);
    const outline = parseJson(name, `the metadata "${TREE_FIELD}"`, metadata[TREE_FIELD] ?? "");
    const tensors = new Map<string, Tensor>();
    for (const { key, stored, shape, start, end } of entries) {
      const bytes = await readRange(name, file, dataStart + start, dataStart + end);
      // A float64 scalar is left as a number, which follows any device; a GPU has no float64.
      const isNumber = stored.dtype === "float64" && shape.length === 0;
      tensors.set(key, fromStored(within(name, key), stored, shape, bytes, isNumber ? undefined : backend));
    }
    return rebuild(name, outline, tensors, like) as Tree;
  } catch (cause) {
    throw fileError("load", `cannot read ${path}`, cause);
  } finally {
    await file?.close();
  }
}
