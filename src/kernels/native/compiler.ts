/** The system's C compiler. It is started directly, never through a shell. */

import { rmSync } from "node:fs";
import { cpus } from "node:os";
import { type Command, type Outcome, runTogether } from "./processes.js";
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
  ..."-std=gnu11 -w -pipe -fPIC -Og -fcaller-saves -ffp-contract=off -fno-math-errno".split(" "),
  ..."-fwrapv -fno-strict-aliasing -fno-stack-protector -fno-asynchronous-unwind-tables".split(" "),
];

const FROM_INPUT = ["-x", "c", "-"];

const INSTALL = "install GCC or Clang (apt install gcc, dnf install gcc, or xcode-select --install)";

function outputOf(command: string, seconds: number, { error, status, signal, stdout, stderr }: Outcome): string {
  const code = error?.code;
  if (status === 0 && !error) return stdout as string;
  const cause =
    code === "ETIMEDOUT"
      ? `did not finish in ${seconds} s`
      : code === "ENOENT"
        ? "was not found"
        : error && code !== "EPIPE"
          ? `could not be run (${code})`
          : `ended with ${signal ?? `status ${status}`}`;
  const output = `${stderr ?? ""}${stdout ?? ""}`.trim().slice(0, MOST_OUTPUT);
  throw new Error(`the compiler "${command}" ${cause}${output && `, and said:\n${output}\n`}`);
}

/** Runs the compiler on each list of arguments with its input, and gives what each printed. */
function run(command: string, seconds: number, ...runs: (readonly [args: string[], input: string])[]): string[] {
  const options = { encoding: "utf8", timeout: 1000 * seconds, killSignal: "SIGKILL" } as const;
  const commands = runs.map(([args, input]): Command => [command, args, { ...options, input }]);
  return runTogether(commands).map((outcome) => outputOf(command, seconds, outcome));
}

export class Compiler {
  readonly processor: Processor;
  /** Differs wherever the same source might give other code, or code for another processor. */
  readonly identity: string;

  constructor(readonly command: string) {
    const [macros] = run(command, PROBE_SECONDS, [[...TUNING, "-dM", "-E", ...FROM_INPUT], ""]);
    if (!macros.includes("#define __GNUC__ ") || !macros.includes("#define __SIZEOF_LONG__ 8"))
      throw new Error(`the compiler "${command}" is not a 64-bit GCC or Clang`);
    this.processor = processorOf(macros);
    this.identity = JSON.stringify([command, FLAGS, macros, process.platform, cpus()[0]?.model]);
  }

  /**
   * Makes a library of some C files, which are compiled side by side.
   * @param usesLibc Whether they call the C library. Linking is quicker without.
   */
  build(files: readonly string[], path: string, usesLibc: boolean): void {
    const libraries = process.platform !== "linux" ? ["-pthread"] : usesLibc ? ["-pthread", "-ldl"] : ["-nostdlib"];
    const seconds = BUILD_SECONDS + Math.floor(Math.max(...files.map(({ length }) => length)) / BYTES_PER_SECOND);
    const link = (inputs: string[]): string[] => [...FLAGS, "-shared", "-o", path, ...inputs, ...libraries];
    if (files.length === 1) {
      run(this.command, seconds, [link(FROM_INPUT), files[0]]);
      return;
    }
    const objects = files.map((_, i) => `${path}.${i}.o`);
    try {
      run(
        this.command,
        seconds,
        ...files.map((file, i): [string[], string] => [[...FLAGS, "-c", "-o", objects[i], ...FROM_INPUT], file]),
      );
      run(this.command, seconds, [link(objects), ""]);
    } finally {
      for (const object of objects) rmSync(object, { force: true });
    }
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
