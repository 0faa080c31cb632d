/** The package's entry points, by the name of their bundle. package.json lists the same under "exports". */
export const ENTRY_POINTS = {
  index: "src/index.ts",
  registry: "src/registry.ts",
  optim: "src/optim/index.ts",
  io: "src/io/index.ts",
  webgpu: "src/webgpu.ts",
  proptest: "proptest/index.ts",
};
