import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { WORKLOADS } from "../workloads/catalog.js";
import { expectedOutputs } from "./expected.js";

const CACHE = new URL("../node_modules/.cache/expected/", import.meta.url);

const sources = ["./", "../workloads/"]
  .map((folder) => new URL(folder, import.meta.url))
  .flatMap((folder) => readdirSync(folder).map((file) => readFileSync(new URL(file, folder), "utf8")));

/**
 * The reference takes longer than a tuning run, so its answers are kept until the code that made them changes.
 * @type {(name: string, sizes: Record<string, number>, mode: "value" | "gradient") => ReturnType<typeof expectedOutputs>}
 */
export function cachedExpectedOutputs(name, sizes, mode) {
  const key = createHash("sha256")
    .update(JSON.stringify([sources, name, sizes, mode]))
    .digest("hex");
  const file = new URL(`${key}.json`, CACHE);
  if (!existsSync(file)) {
    console.error(`${name.padEnd(12)} computing the reference ${mode}, once for these sizes`);
    mkdirSync(CACHE, { recursive: true });
    writeFileSync(file, JSON.stringify(expectedOutputs(WORKLOADS[name], sizes, mode)));
  }
  return JSON.parse(readFileSync(file, "utf8"));
}
