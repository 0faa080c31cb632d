/** What started this process, as the variables that launchers set tell it. */

export type Family = "MPICH" | "Open MPI";

export interface Launcher {
  /** The libraries that may fit it, the likelier first. */
  readonly families: readonly Family[];
  /** What it says of the job, where it does. */
  readonly rank?: number;
  readonly size?: number;
}

/** Null for a plain start. */
export function launcherOf(env: NodeJS.ProcessEnv): Launcher | null {
  const number = (...names: string[]): number | undefined => {
    const text = names.map((name) => env[name]).find(Boolean);
    return text === undefined ? undefined : Number(text);
  };
  if (env.OMPI_COMM_WORLD_SIZE)
    return { families: ["Open MPI"], rank: number("OMPI_COMM_WORLD_RANK"), size: number("OMPI_COMM_WORLD_SIZE") };
  if (env.PMI_SIZE || env.PMI_RANK || env.PMI_PORT)
    return { families: ["MPICH"], rank: number("PMI_RANK"), size: number("PMI_SIZE") };
  // Slurm sets its variables for a shell of one task too.
  const size = number("SLURM_STEP_NUM_TASKS");
  if (!env.PMIX_RANK && (size ?? 1) === 1) return null;
  return { families: ["Open MPI", "MPICH"], rank: number("PMIX_RANK", "SLURM_PROCID"), size };
}
