/** Files on Node. */

import type { FileHandle } from "node:fs/promises";
import { show } from "../core/show.js";
import { sizeMismatch } from "./errors.js";
import { dataStartOf, type Header, parseHeader } from "./safetensors-header.js";

/** Node reads less than 2 GiB in one call. */
const READ_BYTES = 2 ** 30;

interface Builtins {
  "fs/promises": typeof import("node:fs/promises");
  path: typeof import("node:path");
  url: typeof import("node:url");
}

/** The specifier is computed, so that a bundler for browsers leaves it alone. */
export function builtin<Module extends keyof Builtins>(name: string, module: Module): Promise<Builtins[Module]> {
  if (!globalThis.process?.versions?.node)
    throw new Error(`${name}: there is no file system here; in a browser use encodeSafetensors and decodeSafetensors`);
  return import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${module}`);
}

export function checkPath(name: string, path: string | URL): void {
  if (!(path instanceof URL) && (typeof path !== "string" || path === ""))
    throw new TypeError(`${name}: the path is ${show(path)}; give a file's path or URL as the first argument`);
}

/** Keeps the system's `code`, by which callers tell a missing file from a damaged one. */
export function fileError(name: string, what: string, cause: unknown): unknown {
  const { code, syscall, message } = cause as NodeJS.ErrnoException;
  return syscall ? Object.assign(new Error(`${name}: ${what} (${message})`, { cause }), { code }) : cause;
}

export const pathOf = async (name: string, path: string | URL): Promise<string> =>
  typeof path === "string" ? path : (await builtin(name, "url")).fileURLToPath(path);

export async function readRange(
  name: string,
  file: FileHandle,
  start: number,
  end: number,
): Promise<Uint8Array<ArrayBuffer>> {
  const bytes = new Uint8Array(end - start);
  for (let at = 0; at < bytes.length; ) {
    const { bytesRead } = await file.read(bytes, at, Math.min(READ_BYTES, bytes.length - at), start + at);
    if (bytesRead === 0) throw sizeMismatch(name, "its contents", end, start + at);
    at += bytesRead;
  }
  return bytes;
}

/** The header of a safetensors file of `size` bytes. */
export async function readHeader(name: string, file: FileHandle, size: number): Promise<Header> {
  const dataStart = dataStartOf(name, await readRange(name, file, 0, Math.min(size, 32)), size);
  return parseHeader(name, await readRange(name, file, 8, dataStart), size);
}
