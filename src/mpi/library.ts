/** Finds the MPI library that goes with the launcher, and knows the binary interface of each family. */

import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import type { LibraryHandle } from "koffi";
import { loadKoffi } from "../kernels/native/koffi.js";
import type { Family, Launcher } from "./launcher.js";

/** MPICH's handles are the ints of its mpi.h. Open MPI's are the addresses of these symbols. */
const HANDLES = {
  world: [0x44000000, "ompi_mpi_comm_world"],
  byte: [0x4c00010d, "ompi_mpi_byte"],
  int: [0x4c000405, "ompi_mpi_int"],
  unsigned: [0x4c000406, "ompi_mpi_unsigned"],
  float: [0x4c00040a, "ompi_mpi_float"],
  double: [0x4c00080b, "ompi_mpi_double"],
  max: [0x58000001, "ompi_mpi_op_max"],
  sum: [0x58000003, "ompi_mpi_op_sum"],
  or: [0x58000008, "ompi_mpi_op_bor"],
} as const;

const FILES: Record<Family, readonly string[]> =
  process.platform === "darwin"
    ? { MPICH: ["libmpi.12.dylib"], "Open MPI": ["libmpi.40.dylib"] }
    : { MPICH: ["libmpich.so.12", "libmpi.so.12"], "Open MPI": ["libmpi.so.40"] };

const PACKAGES: Record<Family, string> = {
  MPICH: "apt install mpich, or conda install mpich",
  "Open MPI": "apt install openmpi-bin, or conda install openmpi",
};

export interface Library {
  readonly path: string;
  readonly family: Family;
  readonly handles: Record<keyof typeof HANDLES, unknown>;
  /** @param parameters A letter for each: p for a pointer, i for an int, h for a handle. */
  declare(name: string, parameters: string): (...args: unknown[]) => number;
}

function libraryOf(path: string, loaded: LibraryHandle): Library {
  let family: Family = "Open MPI";
  try {
    loaded.symbol(HANDLES.world[1]);
  } catch {
    family = "MPICH";
  }
  const types: Record<string, string> = { p: "void *", i: "int", h: family === "MPICH" ? "int" : "void *" };
  const handles = Object.entries(HANDLES).map(([name, [number, symbol]]) => [
    name,
    family === "MPICH" ? number : loaded.symbol(symbol),
  ]);
  return {
    path,
    family,
    handles: Object.fromEntries(handles),
    declare: (name, parameters) =>
      loaded.func(
        name,
        "int",
        Array.from(parameters, (letter) => types[letter]),
      ),
  };
}

/** An installation outside the system's, as conda's is, keeps its library beside the program that started this process. */
function foldersToSearch(): string[] {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "mpiexec"));
  return [`/proc/${process.ppid}/exe`, ...onPath]
    .filter((program) => existsSync(program))
    .map((program) => join(dirname(realpathSync(program)), "..", "lib"));
}

export function loadLibrary({ families }: Launcher): Library {
  const koffi = loadKoffi("mpi");
  // UCX, which MPI may use, would patch the C library's mmap and brk while the engine's threads are calling them, and so crash now and then.
  process.env.UCX_MEM_EVENTS ??= "no";
  const chosen = process.env.COTANGENT_MPI_LIBRARY;
  const files = families.flatMap((family) => FILES[family]);
  const installed = foldersToSearch().flatMap((folder) => files.map((file) => join(folder, file)));
  const failures: string[] = [];
  for (const path of chosen ? [chosen] : [...installed.filter((each) => existsSync(each)), ...files]) {
    try {
      // Open MPI's plugins look for its symbols among the global ones.
      const library = libraryOf(path, koffi.load(path, { global: true }));
      library.declare("MPI_Init_thread", "ppip");
      if (families.includes(library.family)) return library;
      failures.push(`${path} is ${library.family}, which does not work with that launcher`);
    } catch (error) {
      failures.push(`${path}: ${(error as Error).message}`);
    }
  }
  throw new Error(
    `mpi: a launcher for ${families.join(" or ")} started this process, but no library for it can be loaded (${failures.join("; ")}); install it with ${PACKAGES[families[0]]}, or set COTANGENT_MPI_LIBRARY to its path`,
  );
}
