/** The package's entry points, by the name of their bundle. package.json lists the same under "exports". */
export const ENTRY_POINTS = {
  index: "src/entries/index.ts",
  registry: "src/entries/registry.ts",
  optim: "src/entries/optim.ts",
  io: "src/entries/io.ts",
  webgpu: "src/entries/webgpu.ts",
  special: "src/entries/special.ts",
  nn: "src/entries/nn.ts",
  sparse: "src/entries/sparse.ts",
  ode: "src/entries/ode.ts",
  native: "src/entries/native.ts",
  mpi: "src/entries/mpi.ts",
  export: "src/entries/export.ts",
  formula: "src/entries/formula.ts",
  plugin: "src/entries/plugin.ts",
  proptest: "proptest/index.ts",
};

/** `cotangent/register`, which exports nothing and changes the process that imports it, and the hooks that it loads. */
export const LOADER = { register: "src/entries/register.ts", hooks: "src/rewrite/hooks.ts" };
