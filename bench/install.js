import { execSync } from "node:child_process";
import { statSync } from "node:fs";

/** @param {string} path */
const modified = (path) => statSync(new URL(path, import.meta.url), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Installs this folder's packages on first use, and again when the lock file changes. */
export function installPeers() {
  if (modified("node_modules/.package-lock.json") >= modified("package-lock.json")) return;
  console.error("Installing the benchmark's packages");
  execSync("npm ci --no-audit --no-fund", {
    cwd: new URL(".", import.meta.url),
    stdio: ["ignore", process.stderr, process.stderr],
  });
}
