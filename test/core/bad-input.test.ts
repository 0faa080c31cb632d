import * as ct from "cotangent";
import { GradientTape, grad, jit, jvp, ones, tensor, vjp, vmap, zeros } from "cotangent";
import { expect, test } from "vitest";
import { f64, i32 } from "../support/values.js";

const x = tensor([1, 2, 3]);
const cyclic = { w: x };
cyclic.self = cyclic;

function leak(transform) {
  let kept;
  transform((value) => {
    kept = value;
    return value;
  })(x);
  return kept;
}

function disposed() {
  const value = tensor([1, 2]);
  value.dispose();
  return value;
}

function donated() {
  const value = tensor([1, 2]);
  jit(ct.neg, { donateArgnums: 0 })(value);
  return value;
}

test.each([
  [() => tensor([[1, 2], [3], [4, 5, 6]]), /^tensor: the data is ragged: data\[1\] has length 1/],
  [() => tensor([1, [2]]), /^tensor: data\[1\].*ragged/],
  [() => tensor([1, "2"]), /^tensor: data\[1\] is "2", not a number/],
  [() => tensor([1, undefined]), /^tensor: data\[1\] is undefined/],
  [() => tensor(null), /^tensor: data is null/],
  [() => tensor([1, 2, 3], { shape: [2, 2] }), /^tensor: 3 numbers do not fill float32\[2, 2\]/],
  [() => tensor([1], { dtype: "int64" }), /^tensor: "int64" is not a dtype/],
  [() => tensor([3e9], { dtype: "int32" }), /^tensor: 3000000000 does not fit in int32/],
  [() => tensor(new BigInt64Array(1)), /^tensor: there is no 64-bit integer/],
  [() => zeros([-1]), /^zeros: \[-1\] is not a shape/],
  [() => zeros([1.5]), /^zeros: \[1.5\] is not a shape/],
  [() => zeros([Number.NaN]), /^zeros: \[NaN\] is not a shape/],
  [() => zeros([1e6, 1e6]), /^zeros: .* past the size limit/],
  [() => ct.arange(1e12), /^arange: .* past the size limit/],
  [() => zeros([1e6, 1]).add(zeros([1e6])), /^add: .* past the size limit/],
  [() => zeros([1e6, 1]).matmul(zeros([1, 1e6])), /^matmul: .* past the size limit/],
  [() => x.sum(1), /^sum: axis 1 is out of range for float32\[3\]/],
  [() => x.sum(0, { keepdims: true }), /^sum: there is no option "keepdims"/],
  [() => zeros([0]).max(), /^max: float32\[0\] is empty/],
  [() => x.add([1, 2]), /^add: cannot broadcast float32\[3\] with float32\[2\]/],
  [() => x.add("1"), /^add: expected a tensor/],
  [
    () => zeros([32, 10]).matmul(zeros([20, 4])),
    /^matmul: cannot multiply float32\[32, 10\] by float32\[20, 4\]: inner sizes 10 and 20 differ$/,
  ],
  [() => x.reshape([2, -1]), /^reshape: cannot make float32\[3\]/],
  [() => x.reshape([-1, -1]), /^reshape: \[-1, -1\] leaves several sizes open/],
  [() => x.slice([1]), /^slice: \[1\] is not a range/],
  [() => x.pad([[1, 0]], [5, 6, 7, 8]), /^pad: the value is float32\[4\]; give a scalar/],
  [() => x.clip([1, 2], 3), /^clip: cannot broadcast/],
  [() => ct.full([2], x), /^full: the value is float32\[3\]/],
  [() => x.gelu({ approximate: "none" }), /^gelu: approximate is "none"/],
  [() => x.slice(3), /^slice: index 3 is out of range/],
  [() => x.take([3]), /^take: index 3 is out of range for an axis of size 3/],
  [() => x.take([0, -4]), /^take: index -4 is out of range/],
  [
    () =>
      ct.jit(ct.grad((t, rows) => ct.stack([0, 1, 2].map((i) => t.take(rows.slice(i)))).sum()))(
        ct.ones([40, 3]),
        i32([1, 45, 2]),
      ),
    /^take: an index is out of range for float32\[40, 3\]/,
  ],
  [() => x.take([0.5]), /^take: index 0.5 is not a whole number/],
  [() => x.take(x), /^take: the indices are float32\[3\], not integers/],
  [() => x.scatterAdd([7], 1), /^scatterAdd: index 7 is out of range/],
  [() => jit((i) => x.take(i))(i32([2 ** 31 - 1])), /^take: index 2147483647 .* is out of range/],
  [() => jit(grad((v, i) => v.take(i).sum()))(x, i32([5])), /^take: index 5 is out of range/],
  [() => ct.crossEntropy([[1, 2]], [-1]), /^crossEntropy: label -1 is out of range for 2 classes/],
  [() => jit(grad((v, labels) => ct.crossEntropy(v, labels)))(x, i32(3)), /^crossEntropy: label 3 is out of range/],
  [() => ct.einsum("ij,jk", zeros([2, 3]), zeros([4, 2])), /^einsum: .*"j" has the sizes 3 and 4/],
  [() => x * x, /use add, sub, mul/],
  [() => Math.sin(x), /use add, sub, mul/],
  [() => x.item(), /^item: float32\[3\] has 3 values/],
  [() => grad(async (v) => v.sum())(x), /^grad: the function is async/],
  [() => grad(ct.sin)(x), /^grad: the function must return a real scalar, but it returned float32\[3\]/],
  [() => grad((v) => v.item() ** 2)(3), /^grad: the result is 9, not a tensor/],
  [() => grad((v) => [v, v])(3), /hasAux/],
  [() => grad((v) => v.sin().reshape([7]))(x), /^reshape/],
  [
    () => grad((p) => p.layers[0].w.sum())({ layers: [{ w: i32([1]) }] }),
    /^grad: cannot differentiate by args\[0\].layers\[0\].w, which is int32\[1\]/,
  ],
  [() => grad(ct.sum, { argnums: 1 })(x), /^grad: argnums has 1/],
  [() => grad((p) => p.w.sum())(cyclic), /^grad: args\[0\].self contains itself/],
  [() => grad((p) => p.w)(new (class Model {})()), /^grad: args\[0\] is a Model, which is not a tree/],
  [() => jvp(ct.sin, [x], [ones([2])]), /^jvp: tangents\[0\] is float32\[2\], but must be float32\[3\]/],
  [() => jvp(ct.sin, [x], [f64([1, 1, 1])]), /^jvp: tangents\[0\] is float64\[3\]/],
  [
    () => jvp((p) => p.a, [{ a: x }], [{ b: x }]),
    /^jvp: tangents\[0\] is an object with "b", but should be an object with "a"/,
  ],
  [() => jvp(ct.sin, x, x), /^jvp: the primals are/],
  [() => vjp(ct.sin, [x])[1](1), /^vjp: cotangent is float32\[\], but must be float32\[3\]/],
  [() => new GradientTape().watch(1), /^GradientTape.watch: the argument is 1, not a tensor/],
  [() => vmap(ct.add)(x, ones([2])), /^vmap: args\[1\] has a batch of 2, but args\[0\] has 3/],
  [() => vmap((v) => v.item())(x), /^item: cannot read a value inside vmap/],
  [() => jit((v) => v.sum().item())(x), /^item: cannot read a value inside jit.*cond.*whileLoop.*staticArgnums/],
  [() => jit(async (v) => v)(x), /^jit: the function is async/],
  [() => leak(vmap).add(1), /^add: this tensor escaped from a function under vmap/],
  [() => leak(jit).data(), /^data: this tensor escaped from a function under jit/],
  [() => jit((v, kept = leak(jit)) => v.add(kept))(x), /escaped from a function under jit/],
  [() => disposed().sum(), /^sum: this tensor was disposed/],
  [() => donated().sum(), /^sum: this tensor was donated/],
  [
    () => ct.scan((c, v) => [c.add(v), null], 0, ones([2, 3])),
    /^scan: carry starts as float64\[\] but becomes float32\[3\]/,
  ],
  [
    () =>
      jit((p) =>
        ct.cond(
          p,
          () => x,
          () => ones([2]),
        ),
      )(tensor(true)),
    /^cond: the result is float32\[3\] in one branch/,
  ],
  [() => ct.cond(x, ct.sin, ct.cos, x), /^cond: the condition is a float32\[3\] tensor/],
  [() => ct.setThreads(0), /^setThreads: the count is 0/],
])("%s is refused by name, and the next call works", (call, message) => {
  expect(call).toThrow(message);
  expect(jit(grad((v) => v.square().sum()))(x).toArray()).toEqual([2, 4, 6]);
  expect(x.sum().item()).toBe(6);
});
