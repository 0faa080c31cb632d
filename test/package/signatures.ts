// Type-level tests: `npm run lint` compiles this file against the built declarations, and never runs it.
import {
  checkpoint,
  cond,
  customVjp,
  derivatives,
  ForwardAccumulator,
  GradientTape,
  grad,
  hessian,
  hvp,
  jacrev,
  jet,
  jit,
  jvp,
  laplacian,
  scan,
  sin,
  type Tensor,
  tensor,
  tree,
  valueAndGrad,
  vjp,
  vmap,
  whileLoop,
} from "cotangent";
import { odeint } from "cotangent/ode";
import { cg, leastSquares, minimize, root } from "cotangent/optim";
import { type SparseMatrix, sparseJacobian, sparseSolve } from "cotangent/sparse";
import { expectTypeOf } from "vitest";

interface Params {
  layers: { w: Tensor; b: Tensor }[];
  name: string;
}
declare const params: Params;
declare const x: Tensor;
declare const loss: (p: Params, x: Tensor) => Tensor;
declare const withAux: (p: Params, x: Tensor) => [Tensor, { count: number }];

expectTypeOf(grad(grad(sin))(1)).toEqualTypeOf<Tensor>();
expectTypeOf(grad(loss)(params, x)).toEqualTypeOf<Params>();
expectTypeOf(grad(loss, { argnums: 1 })(params, 2)).toEqualTypeOf<Tensor>();
expectTypeOf(grad(loss, { argnums: [1, 0] })(params, x)).toEqualTypeOf<[Tensor, Params]>();
expectTypeOf(grad(withAux, { hasAux: true })(params, x)).toEqualTypeOf<[Params, { count: number }]>();
expectTypeOf(valueAndGrad(withAux, { hasAux: true })(params, x)).toEqualTypeOf<[[Tensor, { count: number }], Params]>();
expectTypeOf(jit(valueAndGrad(loss))(params, x)).toEqualTypeOf<[Tensor, Params]>();
expectTypeOf(vmap(grad(loss), { inAxes: [null, 0] })(params, x)).toEqualTypeOf<Params>();
expectTypeOf(vjp(loss, [params, x])[1](1)).toEqualTypeOf<[Params, Tensor]>();
expectTypeOf(jvp(loss, [params, x], [params, null])).toEqualTypeOf<[Tensor, Tensor]>();
expectTypeOf(jacrev(loss)(params, x)).toEqualTypeOf<Params>();
expectTypeOf(hessian(sin)(x)).toEqualTypeOf<Tensor>();
expectTypeOf(hvp((p: Params) => loss(p, x), params, params)).toEqualTypeOf<Params>();
expectTypeOf(checkpoint(loss)(params, x)).toEqualTypeOf<Tensor>();
expectTypeOf(customVjp((v: Tensor) => [v, (cotangent: Tensor) => [cotangent]])(1)).toEqualTypeOf<Tensor>();
expectTypeOf(scan((total, item) => [total.add(item), item], 0, x)).toEqualTypeOf<[Tensor, Tensor]>();
expectTypeOf(scan(({ h }) => [{ h: h.sin() }, null], { h: x }, null, { length: 2 })).toEqualTypeOf<
  [{ h: Tensor }, null]
>();
expectTypeOf(cond(x, (v: Tensor) => v, sin, x)).toEqualTypeOf<Tensor>();
expectTypeOf(
  whileLoop(
    ({ n }) => n.less(3),
    ({ n }) => ({ n: n.add(1) }),
    { n: 0 },
  ),
).toEqualTypeOf<{ n: Tensor }>();
expectTypeOf(tree.map((leaf) => leaf.neg(), params)).toEqualTypeOf<Params>();
expectTypeOf(new GradientTape().gradient(x, x)).toEqualTypeOf<Tensor | null>();
expectTypeOf(new GradientTape().gradient(x, params, { unconnected: "zero" })).toEqualTypeOf<Params>();
expectTypeOf(new ForwardAccumulator(x, x).jvp(x)).toEqualTypeOf<Tensor | null>();
expectTypeOf(tensor([1]).topK(1)[1]).toEqualTypeOf<Tensor>();

// A function written without annotations gets tensors.
expectTypeOf(grad((v) => v.mul(v))(3)).toEqualTypeOf<Tensor>();
expectTypeOf(jit((a, b) => a.add(b))(x, 1)).toEqualTypeOf<Tensor>();
expectTypeOf(vmap((v) => v.sum())(x)).toEqualTypeOf<Tensor>();
expectTypeOf(jvp((v) => v.sin(), [x], [x])[1]).toEqualTypeOf<Tensor>();

// @ts-expect-error The argument does not have the parameter's structure.
grad(loss)(x, x);
// @ts-expect-error There is no such option.
jit(loss, { static: 0 });

// A transform may be written where a callback is expected.
declare function report(f: (x: Tensor) => [Tensor, Tensor]): void;
report(valueAndGrad((v: Tensor) => v.sum()));
report(jit(valueAndGrad((v: Tensor) => v.sum())));
expectTypeOf(jit(grad((v) => v.sum()))(x)).toEqualTypeOf<Tensor>();
expectTypeOf(vmap(grad(grad((v) => v.sin())))(x)).toEqualTypeOf<Tensor>();

// Only the values of a sparse matrix are a leaf.
const jacobian = jit(sparseJacobian((v) => v.sin()))(x);
expectTypeOf([jacobian.colors, jacobian.shape[0]]).toEqualTypeOf<number[]>();
expectTypeOf(jacobian.rows).toEqualTypeOf<Int32Array>();
expectTypeOf(grad((a: SparseMatrix) => sparseSolve(a, x).sum())(jacobian)).toEqualTypeOf<SparseMatrix>();
expectTypeOf(
  jit(sparseSolve)(
    tree.map((values) => values.neg(), jacobian),
    x,
  ),
).toEqualTypeOf<Tensor>();

expectTypeOf(jet((a, b) => ({ y: a.mul(b) }), [x, 1], [[x, null], null])).toEqualTypeOf<
  [{ y: Tensor }, { y: Tensor[] }]
>();
expectTypeOf(derivatives((v) => v.sin(), 1, 3)).toEqualTypeOf<Tensor[]>();
expectTypeOf(laplacian(loss)(params, x)).toEqualTypeOf<Tensor>();

// A search keeps its plain members unless it is asked for tensors.
expectTypeOf(minimize((p) => p.a.square(), { a: 1 }, { lower: 0 }).converged).toEqualTypeOf<boolean>();
expectTypeOf(leastSquares((p) => p.a, { a: 1 }, { tensors: true, sparse: true }).converged).toEqualTypeOf<Tensor>();
expectTypeOf(cg((v) => v, { u: x }, { preconditioner: (r) => r })).toEqualTypeOf<{ u: Tensor }>();
expectTypeOf(odeint((t, y) => ({ u: y.u.mul(t) }), { u: 1 }, [0, 1])).toEqualTypeOf<{ u: Tensor }>();

// Functions of numbers, which the plugin rewrites. What comes back is typed as it is: as tensors.
declare function area(width: number, height: number): number;
declare function energy(state: { position: [number, number]; masses: readonly number[]; name: string }): number;
declare function reach(angles: [number, number]): [number, number];
declare function spread(samples: Float64Array): number;
const state = { position: [1, 2] as [number, number], masses: [3], name: "" };
expectTypeOf(jit(grad(grad(area)))(1, 2)).toEqualTypeOf<Tensor>();
expectTypeOf(vmap(grad(area), { inAxes: [0, null] })(x, 2)).toEqualTypeOf<Tensor>();
expectTypeOf(jit(grad(energy))(state).position).toEqualTypeOf<[Tensor, Tensor]>();
expectTypeOf(jacrev(reach)([1, 2])[0][1]).toEqualTypeOf<Tensor>();
expectTypeOf(grad(spread)(new Float64Array(3))).toEqualTypeOf<Tensor>();
expectTypeOf(derivatives((t: number) => t * t, 1, 3)).toEqualTypeOf<Tensor[]>();
expectTypeOf(minimize(energy, state).x.position).toEqualTypeOf<[Tensor, Tensor]>();
expectTypeOf(leastSquares(reach, [1, 2]).x[0]).toEqualTypeOf<Tensor>();
expectTypeOf(root((t: number) => t * t - 2, 1)).toEqualTypeOf<Tensor>();
expectTypeOf(odeint((t: number, [u, v]: number[]) => [v, -u * t], [1, 0], [0, 1])).toEqualTypeOf<Tensor[]>();
expectTypeOf(scan((sum: number, t: number) => [sum + t, sum], 0, x)).toEqualTypeOf<[Tensor, Tensor]>();
expectTypeOf(
  whileLoop(
    (t: number) => t < 9,
    (t: number) => 2 * t,
    1,
  ),
).toEqualTypeOf<Tensor>();
// @ts-expect-error: the start is not what the function takes
minimize(energy, 1);
// @ts-expect-error: nor is this
root((text: string) => text.length, 1);
