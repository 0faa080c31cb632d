/**
 * Many processes on Node, started by `mpiexec`. It needs the package `koffi`, and MPICH or Open MPI.
 * @module cotangent/mpi
 */

import "./index.js";
import { leaveAtExit } from "../mpi/world.js";

export { mpi, type ParallelOptions, type World } from "../mpi/world.js";

leaveAtExit();
