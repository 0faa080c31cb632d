/**
 * Compiled modules on disk. An entry is a library followed by a checksum, and appears by a rename, so a process that races
 * or is killed leaves a whole entry or none. No lock is needed.
 */

import { createHash, randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";

const [MOST_ENTRIES, MOST_BYTES] = [2000, 128 * 2 ** 20];
/** A process trims the cache on its first build, and then once in this many. */
const BUILDS_PER_TRIM = 32;
const ABANDONED_MS = 3_600_000;
const CHECKSUM_BYTES = 32;
/** The directory may hold other files, which are left alone. */
const [ENTRY, TEMPORARY] = [/^cotangent-[0-9a-f]{64}\.module$/, /^cotangent-[0-9a-f]{24}\.tmp(\.\d+\.o)?$/];

export const sha256 = (...parts: (string | Uint8Array)[]): Buffer =>
  parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();

export class DiskCache {
  private builds = 0;

  constructor(readonly directory: string) {
    this.prepare();
  }

  /** Whoever can write there can run code in this process. */
  private prepare(): void {
    fs.mkdirSync(this.directory, { recursive: true, mode: 0o700 });
    const { uid, mode } = fs.statSync(this.directory);
    if (uid !== process.geteuid?.()) throw new Error("it belongs to another user");
    if (mode & 0o022) throw new Error("other users can write to it, which chmod 700 would stop");
  }

  /**
   * Calls `load` on a file that holds the library for `key`. That is a copy of its own, since a mapped file that is cut
   * short crashes the process.
   */
  open<T>(key: string, build: (path: string) => void, load: (path: string) => T): { loaded: T; wasCached: boolean } {
    this.prepare();
    const entry = join(this.directory, `cotangent-${key}.module`);
    const cached = this.read(entry, key);
    return this.withTemporary((path) => {
      if (cached) fs.writeFileSync(path, cached, { flag: "wx", mode: 0o700 });
      else build(path);
      const loaded = load(path);
      if (!cached) this.write(entry, key, fs.readFileSync(path));
      return { loaded, wasCached: cached !== null };
    });
  }

  private withTemporary<T>(use: (path: string) => T): T {
    const path = join(this.directory, `cotangent-${randomBytes(12).toString("hex")}.tmp`);
    try {
      return use(path);
    } finally {
      fs.rmSync(path, { force: true });
    }
  }

  /** Null if the entry is missing or damaged. The checksum covers the key, so a renamed entry is a damaged one. */
  private read(entry: string, key: string): Buffer | null {
    try {
      const bytes = fs.readFileSync(entry);
      const library = bytes.subarray(0, -CHECKSUM_BYTES);
      if (!sha256(key, library).equals(bytes.subarray(-CHECKSUM_BYTES))) return null;
      fs.utimesSync(entry, new Date(), new Date());
      return library;
    } catch {
      return null;
    }
  }

  private write(entry: string, key: string, library: Buffer): void {
    this.withTemporary((path) => {
      fs.writeFileSync(path, Buffer.concat([library, sha256(key, library)]), { flag: "wx", mode: 0o600 });
      fs.renameSync(path, entry);
    });
    if (this.builds++ % BUILDS_PER_TRIM === 0) this.trim();
  }

  /** Removes the entries that were used longest ago, and what killed processes left. */
  private trim(): void {
    const files = fs.readdirSync(this.directory).flatMap((name) => {
      const path = join(this.directory, name);
      const stats = ENTRY.test(name) || TEMPORARY.test(name) ? fs.lstatSync(path, { throwIfNoEntry: false }) : null;
      return stats?.isFile() ? { path, isEntry: ENTRY.test(name), bytes: stats.size, usedAt: stats.mtimeMs } : [];
    });
    let [entries, total] = [BUILDS_PER_TRIM, 0];
    for (const { path, isEntry, bytes, usedAt } of files.sort((a, b) => b.usedAt - a.usedAt)) {
      if (isEntry) [entries, total] = [entries + 1, total + bytes];
      const isSurplus = isEntry ? entries > MOST_ENTRIES || total > MOST_BYTES : Date.now() - usedAt > ABANDONED_MS;
      if (isSurplus) fs.rmSync(path, { force: true });
    }
  }
}
