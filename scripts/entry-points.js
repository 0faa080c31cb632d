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
  proptest: "proptest/index.ts",
};
