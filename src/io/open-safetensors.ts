/** Safetensors on disk, one file or many shards, read a tensor at a time. */

import type { Stats } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { checkSurplus } from "../core/checks.js";
import { isPlainObject } from "../core/key.js";
import { show } from "../core/show.js";
import type { Tensor } from "../core/tensor.js";
import { fromStored } from "./elements.js";
import { within } from "./errors.js";
import { builtin, checkPath, fileError, pathOf, readHeader, readRange } from "./file-system.js";
import { memberOf } from "./members.js";
import { type Header, MAX_HEADER_BYTES, parseJson } from "./safetensors-header.js";

const NAME = "openSafetensors";

/**
 * What {@link openSafetensors} gives.
 * @group Files
 */
export interface SafetensorsFile {
  /** The names of its tensors. */
  readonly names: readonly string[];
  /** The free text of the file, or of the index. */
  readonly metadata: Record<string, string>;
  /** Reads one tensor, and no other bytes. */
  read(name: string): Promise<Tensor>;
  /** Waits for the reads under way, and refuses later ones. Nothing leaks without it. */
  close(): Promise<void>;
}

const versionOf = ({ ino, size, mtimeMs }: Stats): string => `${ino} ${size} ${mtimeMs}`;

/** A file that is open only while it is being read. Reads at one time share a descriptor. */
class Shard {
  private readonly name: string;
  private opened: Promise<FileHandle> | null = null;
  private readers = 0;
  private known: Promise<Header & { readonly version: string }> | null = null;

  /**
   * @param version What it was when its index was opened, if it was there.
   * @param checkPlace Throws if the path has come to lead where it may not.
   */
  constructor(
    private readonly path: string,
    private readonly version?: string,
    private readonly checkPlace?: () => Promise<unknown>,
  ) {
    this.name = `${NAME}: ${path}`;
  }

  async use<T>(run: (file: FileHandle, stats: Stats) => Promise<T>): Promise<T> {
    this.readers++;
    this.opened ??= builtin(NAME, "fs/promises").then(async (fs) => {
      await this.checkPlace?.();
      // Opening a pipe would wait for ever.
      if (!(await fs.stat(this.path)).isFile())
        throw new TypeError(`${this.name} is not a file; name a .safetensors file, or an .index.json`);
      return fs.open(this.path);
    });
    const { opened } = this;
    try {
      const file = await opened;
      return await run(file, await file.stat());
    } catch (cause) {
      throw fileError(NAME, `cannot read ${this.path}`, cause);
    } finally {
      if (--this.readers === 0) {
        this.opened = null;
        await opened.then(
          (file) => file.close(),
          () => {},
        );
      }
    }
  }

  /** A failure is not remembered, since a shard may not have arrived yet. */
  header(): Promise<Header & { readonly version: string }> {
    this.known ??= this.use(async (file, stats) => ({
      ...(await readHeader(this.name, file, stats.size)),
      version: this.version ?? versionOf(stats),
    })).catch((error) => {
      this.known = null;
      throw error;
    });
    return this.known;
  }

  async read(key: string): Promise<Tensor> {
    const { entries, version } = await this.header();
    const { type, start, end } = memberOf(this.name, entries, key);
    const { stored, shape } = type();
    return this.use(async (file, stats) => {
      if (versionOf(stats) !== version) throw new Error(`${this.name} has changed since it was opened; open it again`);
      return fromStored(within(this.name, key), stored, shape, await readRange(this.name, file, start, end));
    });
  }
}

interface Contents {
  readonly shards: ReadonlyMap<string, Shard>;
  readonly metadata: Record<string, string>;
}

async function ofFile(path: string): Promise<Contents> {
  const shard = new Shard(path);
  const { entries, metadata } = await shard.header();
  return { shards: new Map(Array.from(entries.keys(), (key) => [key, shard])), metadata };
}

/** A shard lies under the index's folder. If it is a link, it may also lead beside the index's own target, as in Hugging Face's cache. */
async function shardPath(index: string, file: unknown): Promise<string> {
  const [fs, paths] = [await builtin(NAME, "fs/promises"), await builtin(NAME, "path")];
  const isUnder = (folder: string, path: string): boolean => path.startsWith(paths.join(folder, paths.sep));
  const folder = paths.dirname(index);
  if (typeof file === "string" && !paths.isAbsolute(file) && !file.includes("\0")) {
    const path = paths.resolve(folder, file);
    const allowed = [await fs.realpath(folder), paths.dirname(await fs.realpath(index))];
    const target = isUnder(folder, path) && (await fs.realpath(path).catch(() => paths.resolve(allowed[0], file)));
    if (target && allowed.some((each) => isUnder(each, target))) return path;
  }
  throw new RangeError(
    `${NAME}: ${index} names ${show(file)}, which is outside its folder or is no file name; keep the shards beside the index`,
  );
}

async function ofIndex(path: string): Promise<Contents> {
  const name = `${NAME}: ${path}`;
  const text = await new Shard(path).use((file, { size }) => {
    if (size <= MAX_HEADER_BYTES) return readRange(name, file, 0, size);
    throw new RangeError(`${name}: the index takes ${size} bytes, past the size limit of 100 MB; name the right file`);
  });
  const { weight_map: files, metadata } = Object(parseJson(name, "the index", text));
  if (!isPlainObject(files))
    throw new TypeError(
      `${name}: this is not a sharded index: it has no "weight_map"; name the .safetensors.index.json`,
    );
  const byFile = new Map<unknown, Shard>();
  const fs = await builtin(NAME, "fs/promises");
  for (const file of new Set(Object.values(files))) {
    const place = (): Promise<string> => shardPath(path, file);
    const shard = await place();
    byFile.set(file, new Shard(shard, await fs.stat(shard).then(versionOf, () => undefined), place));
  }
  const fields = Object.entries(isPlainObject(metadata) ? metadata : {});
  return {
    shards: new Map(Object.entries(files).map(([key, file]) => [key, byFile.get(file) as Shard])),
    metadata: Object.fromEntries(
      fields.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
    ),
  };
}

/**
 * Opens a safetensors file of any size, on Node, and reads its header alone. A path that ends in `.json` is the index of a sharded model.
 * @example
 * ```ts
 * import { mkdtempSync, writeFileSync } from "node:fs";
 * import { tmpdir } from "node:os";
 * import { join } from "node:path";
 * import { encodeSafetensors, openSafetensors } from "cotangent/io";
 *
 * const path = join(mkdtempSync(join(tmpdir(), "model-")), "model.safetensors");
 * writeFileSync(path, encodeSafetensors({ weight: [1, 2], bias: [3] }));
 * const file = await openSafetensors(path);
 * console.log(file.names, (await file.read("bias")).toArray()); // [ 'weight', 'bias' ] [ 3 ]
 * await file.close();
 * ```
 * @group Files
 */
export async function openSafetensors(path: string | URL): Promise<SafetensorsFile> {
  checkSurplus(NAME, arguments, 1);
  checkPath(NAME, path);
  const absolute = (await builtin(NAME, "path")).resolve(await pathOf(NAME, path));
  const { shards, metadata } = await (/\.json$/i.test(absolute) ? ofIndex : ofFile)(absolute);
  const reading = new Set<Promise<Tensor>>();
  let isClosed = false;
  return {
    names: [...shards.keys()],
    metadata,
    async read(name) {
      if (isClosed) throw new Error(`${NAME}: ${absolute} has been closed; open it again`);
      const tensor = memberOf(`${NAME}: ${absolute}`, shards, name).read(name);
      reading.add(tensor);
      return tensor.finally(() => reading.delete(tensor));
    },
    async close() {
      isClosed = true;
      await Promise.allSettled(reading);
    },
  };
}
