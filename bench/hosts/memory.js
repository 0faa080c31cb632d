import { existsSync, readFileSync } from "node:fs";

/** On Linux `maxRSS` starts from the parent's size, so the kernel's figure for this program comes first. */
export function peakBytes() {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  return 1024 * Number(status.match(/VmHWM:\s*(\d+)/)?.[1] ?? process.resourceUsage().maxRSS);
}
