/** The system's C compiler. It is started directly, never through a shell. */

import { spawnSync } from "node:child_process";
import { cpus } from "node:os";
import { type Processor, processorOf } from "./processors.js";

const USUAL_NAMES = ["cc", "gcc", "clang"];
const PROBE_SECONDS = 15;
/** A build may take this long, and a second more for each 20 KB of source. */
const [BUILD_SECONDS, BYTES_PER_SECOND] = [30, 20_000];
const MOST_OUTPUT = 4000;

/** Arm's baseline has NEON, and its compilers do not agree on how to ask for more. */
const TUNING = process.arch === "x64" ? ["-march=native", "-mprefer-vector-width=512"] : [];

/**
 * The schedules have done what higher levels of optimisation would: those run no faster, and take twice as long.
 * Arithmetic is exactly as written, and integers wrap.
 */
const FLAGS = [
  ...TUNING,
  ..."-std=gnu11 -w -pipe -fPIC -shared -Og -fcaller-saves -ffp-contract=off -fno-math-errno".split(" "),
  ..."-fwrapv -fno-strict-aliasing -fno-stack-protector -fno-asynchronous-unwind-tables".split(" "),
];

const INSTALL = "install GCC or Clang (apt install gcc, dnf install gcc, or xcode-select --install)";

function run(command: string, args: readonly string[], input: string, seconds: number): string {
  const { error, status, signal, stdout, stderr } = spawnSync(command, [...args], {
    input,
    encoding: "utf8",
    timeout: 1000 * Math.ceil(seconds),
    killSignal: "SIGKILL",
  });
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (status === 0 && !error) return stdout;
  const cause =
    code === "ETIMEDOUT"
      ? `did not finish in ${Math.ceil(seconds)} s`
      : code === "ENOENT"
        ? "was not found"
        : error && code !== "EPIPE"
          ? `could not be run (${code})`
          : `ended with ${signal ?? `status ${status}`}`;
  const output = `${stderr ?? ""}${stdout ?? ""}`.trim().slice(0, MOST_OUTPUT);
  throw new Error(`the compiler "${command}" ${cause}${output && `, and said:\n${output}\n`}`);
}

export class Compiler {
  readonly processor: Processor;
  /** Differs wherever the same source might give other code, or code for another processor. */
  readonly identity: string;

  constructor(readonly command: string) {
    const macros = run(command, [...TUNING, "-dM", "-E", "-x", "c", "-"], "", PROBE_SECONDS);
    if (!macros.includes("#define __GNUC__ ") || !macros.includes("#define __SIZEOF_LONG__ 8"))
      throw new Error(`the compiler "${command}" is not a 64-bit GCC or Clang`);
    this.processor = processorOf(macros);
    this.identity = JSON.stringify([command, FLAGS, macros, process.platform, cpus()[0]?.model]);
  }

  /** @param usesLibc Whether the source calls the C library. Linking is quicker without. */
  build(source: string, path: string, usesLibc: boolean): void {
    const libraries = process.platform !== "linux" ? ["-pthread"] : usesLibc ? ["-pthread", "-ldl"] : ["-nostdlib"];
    const seconds = BUILD_SECONDS + source.length / BYTES_PER_SECOND;
    run(this.command, [...FLAGS, "-o", path, "-x", "c", "-", ...libraries], source, seconds);
  }
}

/** What `start` gives with the first compiler that works. */
export function withCompiler<T>(given: string | undefined, start: (compiler: Compiler) => T): T {
  const failures: string[] = [];
  for (const command of given === undefined ? USUAL_NAMES : [given]) {
    try {
      return start(new Compiler(command));
    } catch (error) {
      failures.push((error as Error).message);
    }
  }
  throw new Error(`useNative: ${[...new Set(failures)].join("; ")}; ${INSTALL}, or name one in the option compiler`);
}
