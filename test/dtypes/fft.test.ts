import { complex, fft, grad, hessian, jit, tensor, vmap, zeros } from "cotangent";
import { expect, test } from "vitest";
import { draw, relativeError } from "./support.js";

/** The definition, at the given frequencies. */
function direct(z, frequencies) {
  const values = z.data();
  const n = z.size;
  return frequencies.flatMap((k) => {
    let [real, imaginary] = [0, 0];
    for (let j = 0; j < n; j++) {
      const angle = (-2 * Math.PI * ((j * k) % n)) / n;
      real += values[2 * j] * Math.cos(angle) - values[2 * j + 1] * Math.sin(angle);
      imaginary += values[2 * j] * Math.sin(angle) + values[2 * j + 1] * Math.cos(angle);
    }
    return [real, imaginary];
  });
}

test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 22, 49, 97, 420, 1024, 65536, 100003])("length %i", (n) => {
  const frequencies = Array.from({ length: Math.min(n, 16) }, (_, i) => (n <= 16 ? i : (i * 7919 + n - 1) % n));
  for (const [dtype, tolerance] of [
    ["complex128", 5e-14],
    ["complex64", 1e-6],
  ]) {
    const z = draw([n], dtype);
    const spectrum = fft.fft(z);
    expect(relativeError(spectrum.take(tensor(Int32Array.from(frequencies))), direct(z, frequencies))).toBeLessThan(
      tolerance,
    );
    expect(relativeError(fft.ifft(spectrum), z)).toBeLessThan(2 * tolerance);
  }
});

test.each([1, 2, 5, 6, 11, 22])("real transforms of length %i", (n) => {
  const x = draw([3, n], "float64");
  const half = fft.rfft(x);
  expect(relativeError(half, fft.fft(x).slice(null, [0, (n >> 1) + 1]))).toBeLessThan(1e-14);
  expect(half.imag().slice(null, 0).toArray()).toEqual([0, 0, 0]);
  expect(relativeError(fft.irfft(half, n), x)).toBeLessThan(1e-14);
});

test("n cuts or pads, as in NumPy", () => {
  expect(relativeError(fft.fft([1, 2, 3], 2), [3, 0, -1, 0])).toBe(0);
  expect(relativeError(fft.rfft([1, 2], 4), [3, 0, 1, -2, -1, 0])).toBe(0);
  const spectrum = complex([4, 2, 8], [9, 2, 9]);
  expect(fft.irfft(spectrum).toArray()).toEqual([4, -2, 2, 0]);
  expect(fft.irfft(spectrum, 2).toArray()).toEqual([3, 1]);
  expect(fft.fft(zeros([0]), 2).shape).toEqual([2]);
});

test("views, constants and empty batches", () => {
  const z = draw([11, 2, 3], "complex128").transpose([1, 2, 0]);
  const expected = vmap(vmap(jit(fft.fft)))(z);
  expect(relativeError(fft.fft(z), expected)).toBeLessThan(1e-15);
  expect(relativeError(fft.fft(z.slice(1, 2).broadcastTo([2, 11])).slice(1), expected.slice(1, 2))).toBeLessThan(1e-15);
  expect(relativeError(fft.fft(zeros([6]).add(2)), [12, ...Array(11).fill(0)])).toBeLessThan(1e-7);
  expect(fft.rfft(zeros([0, 8])).shape).toEqual([0, 5]);
});

test("Parseval's identity has the derivatives of a sum of squares", () => {
  const energy = (x) => fft.fft(x).abs().square().mean();
  const x = draw([13], "float64");
  expect(relativeError(jit(grad(energy))(x), x.mul(2))).toBeLessThan(1e-14);
  expect(relativeError(hessian(energy)(x), x.mul(0).add(2).diag())).toBeLessThan(1e-13);
});

test("bad input", () => {
  expect(() => fft.fft(3)).toThrow(/^fft.fft: .*a scalar has no axes/);
  expect(() => fft.ifft([1, 2], 1.5)).toThrow(/^fft.ifft: the length n for float32\[2\] is 1.5/);
  expect(() => fft.irfft([1])).toThrow(/^fft.irfft: the length n .* is 0/);
  expect(() => fft.rfft(complex([1], [1]))).toThrow(/^fft.rfft: complex64\[1\] is not real/);
  expect(() => fft.fft([1], 1e12)).toThrow(/^fft.fft: .*size limit/);
  expect(() => fft.fft([1], 11 * 2 ** 22)).toThrow(/^fft.fft: .*prime factor/);
});
