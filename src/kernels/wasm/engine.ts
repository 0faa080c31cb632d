/** The one place where this thread compiles WebAssembly, which a host may forbid. */

export const EMPTY_MODULE = [0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0];

export const unavailable = (cause: unknown): Error =>
  new Error(
    "cotangent: this host does not compile WebAssembly; on a page, allow 'wasm-unsafe-eval' in script-src, and in an edge worker, use exportModule",
    { cause },
  );

export function exportsOf(bytes: Uint8Array<ArrayBuffer>, env?: WebAssembly.ModuleImports): WebAssembly.Exports {
  try {
    return new WebAssembly.Instance(new WebAssembly.Module(bytes), env && { env }).exports;
  } catch (error) {
    // The class of the error differs between hosts, and a fault of ours would have the same one.
    try {
      new WebAssembly.Module(new Uint8Array(EMPTY_MODULE));
    } catch {
      throw unavailable(error);
    }
    throw error;
  }
}
