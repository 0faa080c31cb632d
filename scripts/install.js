// Lets `npm start` and `npm test` work on a fresh clone: installs the locked dependencies if they are missing or stale.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json") - 5000) {
  execSync("npm ci --include=dev --ignore-scripts", { stdio: "inherit" });
}
