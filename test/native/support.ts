import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { useNative } from "cotangent/native";
import { afterAll, afterEach } from "vitest";

/** Gives a way to make private folders and compilers, which go when the file's tests are done. */
export function workspace() {
  const root = mkdtempSync(join(tmpdir(), "cotangent-native-"));
  afterEach(() => useNative(false));
  afterAll(() => rmSync(root, { recursive: true }));
  const folder = () => mkdtempSync(join(root, "folder "));
  const script = (body) => {
    const path = join(folder(), "my cc");
    writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o700 });
    return path;
  };
  return { folder, script };
}

export const entriesIn = (directory) =>
  readdirSync(directory)
    .filter((name) => name.endsWith(".module"))
    .map((name) => join(directory, name));

export const programWith = (options, body) => `
  import * as ct from "cotangent";
  import { nativeStatus, useNative } from "cotangent/native";
  useNative(${JSON.stringify(options)});
  ${body}`;

/** Runs a program on the built package, and gives what it prints, as JSON. */
export async function runProgram(options, body, launcher = []) {
  const [command, ...args] = [...launcher, process.execPath, "--input-type=module", "-e", programWith(options, body)];
  return JSON.parse((await promisify(execFile)(command, args)).stdout);
}
