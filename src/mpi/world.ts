/** The processes that a launcher started, as a named axis. */

import { isMainThread } from "node:worker_threads";
import { Alone } from "../collectives/exchange.js";
import { INDEX, Processes } from "../collectives/primitive.js";
import { boundAxes, boundPeers, NamedAxis, withAxes } from "../core/axes.js";
import { checkAxisName, checkFunction, checkOptions, checkSurplus } from "../core/checks.js";
import { guarded } from "../core/result-tree.js";
import { Tensor } from "../core/tensor.js";
import { flattenTensors } from "../core/tree.js";
import type { ArgumentsLike, Tensors } from "../core/tree-types.js";
import { owned } from "../primitives/structural.js";
import { Communicator } from "./communicator.js";
import { Job } from "./job.js";
import { type Launcher, launcherOf } from "./launcher.js";
import { loadLibrary } from "./library.js";

/**
 * Options of {@link World.parallel}.
 * @group Processes
 */
export interface ParallelOptions {
  /** The name by which collectives reach across the processes. */
  readonly axisName?: string;
}

/**
 * What {@link mpi} gives.
 * @group Processes
 */
export interface World {
  /** This process's place, from 0. */
  readonly rank: number;
  /** The number of processes. */
  readonly size: number;
  /** `f` as under `vmap` with that axis name, where each process passes and gets its own row. */
  parallel<Args extends unknown[] = Tensor[], Result = unknown>(
    f: (...args: Args) => Result,
    options?: ParallelOptions,
  ): (...args: ArgumentsLike<Args>) => Tensors<Result>;
}

function worldOf(rank: number, size: number, transport: Job | Alone): World {
  const processes = new Processes(transport);
  const name = "world.parallel";
  // One for each name, so that equal programs are known to be equal.
  const axes = new Map<string | undefined, NamedAxis>();
  function parallel(f: (...args: unknown[]) => unknown, options: ParallelOptions = {}): typeof f {
    checkSurplus(name, arguments, 2);
    checkFunction(name, f);
    const { axisName } = checkOptions(name, options, ["axisName"]);
    if (axisName !== undefined) checkAxisName(name, axisName);
    const axis = axes.get(axisName) ?? new NamedAxis(axisName, size, new Tensor(INDEX, rank), processes);
    axes.set(axisName, axis);
    return (...args) => {
      if (boundPeers())
        throw new Error(
          `${name}: the processes are an axis here already; call the function itself, or vmap it for another axis`,
        );
      try {
        const [leaves, structure] = flattenTensors(name, "args", args);
        const result = withAxes([...boundAxes, axis], () =>
          guarded(name, () => f(...(structure.build(leaves) as unknown[]))),
        );
        const [outputs, resultTree] = flattenTensors(name, "the result", result);
        return resultTree.build(outputs.map(owned));
      } catch (error) {
        if (transport instanceof Job) transport.noteThrown(error);
        throw error;
      }
    };
  }
  return Object.freeze({ rank, size, parallel: parallel as World["parallel"] });
}

/** Workers and child processes inherit the launcher's variables, but the place in the job is taken. */
const ownsPlace = (): boolean => isMainThread && process.env.COTANGENT_MPI_PROCESS === `${process.pid}`;

function join(launcher: Launcher): [World, Job] {
  if (!ownsPlace())
    throw new Error("mpi: a worker or a child process cannot join the job; call it in the process that was launched");
  const library = loadLibrary(launcher);
  const communicator = new Communicator(library);
  const { rank, size } = communicator;
  if (size !== (launcher.size ?? size) || (size === 1 && launcher.rank))
    throw new Error(
      `mpi: the launcher started ${launcher.size ?? "several"} processes, but ${library.path} (${library.family}) sees ${size}; use the mpiexec that came with that library, or set COTANGENT_MPI_LIBRARY to the launcher's own`,
    );
  const job = new Job(communicator);
  return [worldOf(rank, size, job), job];
}

/** MPI starts once in a process, so a failure is final too. */
let joined: readonly [World, Job?] | Error | undefined;

function joinOnce(): readonly [World, Job?] | Error {
  const launcher = launcherOf(process.env);
  try {
    joined ??= launcher ? join(launcher) : [worldOf(0, 1, new Alone())];
  } catch (error) {
    joined = error as Error;
  }
  return joined;
}

/**
 * The processes that `mpiexec` started, with MPICH or Open MPI. The first call waits for all of them. Started plainly, a program is a
 * world of one, and needs neither MPI nor `koffi`.
 * @group Processes
 * @example
 * ```ts
 * import { psum, type Tensor } from "cotangent";
 * import { mpi } from "cotangent/mpi";
 *
 * const world = mpi();
 * const total = world.parallel((x: Tensor) => psum(x, "i"), { axisName: "i" });
 * console.log(total(1).item() === world.size); // true
 * ```
 */
export function mpi(): World {
  checkSurplus("mpi", arguments, 0);
  const outcome = joinOnce();
  if (outcome instanceof Error) throw outcome;
  return outcome[0];
}

/** The others wait in `mpi` for every process, so one that ends before it has called that joins them first. */
export function leaveAtExit(): void {
  if (!launcherOf(process.env)) return;
  process.env.COTANGENT_MPI_PROCESS ??= `${process.pid}`;
  if (!ownsPlace()) return;
  let uncaught: { readonly error: unknown } | null = null;
  process.on("uncaughtExceptionMonitor", (error) => {
    uncaught = { error };
    if (joined && !(joined instanceof Error)) joined[1]?.noteThrown(error);
  });
  process.on("exit", (code) => {
    const outcome = joinOnce();
    if (!(outcome instanceof Error)) outcome[1]?.leave(Number(code), Number(code) === 0 ? null : uncaught);
  });
}
