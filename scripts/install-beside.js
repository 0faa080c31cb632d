import { execSync } from "node:child_process";
import { statSync } from "node:fs";

/** Installs the packages of the folder that holds `moduleUrl` on first use, and again when its lock file changes. */
export function installBeside(moduleUrl) {
  const changedAt = (path) => statSync(new URL(path, moduleUrl), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changedAt("node_modules/.package-lock.json") >= changedAt("package-lock.json")) return;
  execSync("npm ci --no-audit --no-fund", { cwd: new URL(".", moduleUrl), stdio: ["ignore", 2, 2] });
}
