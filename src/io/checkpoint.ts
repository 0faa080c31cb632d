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
import { within } from "./errors.js";
import { builtin, checkPath, fileError, pathOf, readHeader, readRange } from "./file-system.js";
import { describe, rebuild } from "./outline.js";
import { layOut } from "./safetensors.js";
import { parseJson } from "./safetensors-header.js";

const VERSION_FIELD = "cotangent.version";
const TREE_FIELD = "cotangent.tree";
const VERSION = "1";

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
  const given = await pathOf("save", path);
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
    const { entries, metadata } = await readHeader(name, file, (await file.stat()).size);
    checkVersion(name, metadata[VERSION_FIELD]);
    const outline = parseJson(name, `the metadata "${TREE_FIELD}"`, metadata[TREE_FIELD] ?? "");
    const tensors = new Map<string, Tensor>();
    for (const { key, type, start, end } of entries.values()) {
      const { stored, shape } = type();
      const bytes = await readRange(name, file, start, end);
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
