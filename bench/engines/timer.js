/**
 * A `Program`'s `time` method for `call`. Only a promise is awaited, so a synchronous engine never yields.
 * @type {(call: () => Promise<unknown> | void) => (calls: number) => Promise<number>}
 */
export const timer = (call) => async (calls) => {
  const start = performance.now();
  for (let i = 0; i < calls; i++) {
    const pending = call();
    if (pending) await pending;
  }
  return performance.now() - start;
};
