/** What Linux allows this process. Node 20 reports neither limit. */

/** A worker of Node reserves up to 850 MB as it starts, and aborts the process if it cannot. */
const WORKER_BYTES = 2 ** 30;

/** Empty where there is no such file. Deno would ask the user for permission. */
export function readSystemFile(path: string): string {
  try {
    return "Deno" in globalThis ? "" : process.getBuiltinModule("node:fs").readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** The whole cores that the process's control group, and each above it, may keep busy. */
export function coresInQuota(readFile = readSystemFile): number {
  let cores = Infinity;
  // Version 2 lists no controllers. A container may see its own group at the root, whatever the path says.
  for (const [, isVersion1, path] of readFile("/proc/self/cgroup").matchAll(/^\d+:(.*\bcpu\b.*)?:(.*)$/gm)) {
    let folder = isVersion1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
    for (const name of path.split("/")) {
      folder += `${name}/`;
      const [quota, period] = isVersion1
        ? [readFile(`${folder}cpu.cfs_quota_us`), readFile(`${folder}cpu.cfs_period_us`)]
        : readFile(`${folder}cpu.max`).split(" ");
      if (+quota > 0 && +period > 0) cores = Math.min(cores, Math.max(1, Math.floor(+quota / +period)));
    }
  }
  return cores;
}

/** The bytes of address space that `ulimit -v` leaves. */
export function freeAddressSpace(): number {
  const limit = readSystemFile("/proc/self/limits").match(/address space +(\d+)/);
  return limit
    ? +limit[1] - 1024 * +(readSystemFile("/proc/self/status").match(/VmSize:\s*(\d+)/)?.[1] ?? 0)
    : Infinity;
}

/** How many workers can start, with the share of one more left for the program itself. */
export const roomForWorkers = (): number => Math.max(0, Math.floor(freeAddressSpace() / WORKER_BYTES) - 1);
