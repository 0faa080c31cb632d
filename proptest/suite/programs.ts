/**
 * Random programs. Each has two readings: one through the transforms and control flow that it names, and a plain one in
 * which those are JavaScript calls, loops and branches. The two must agree under any further transforms.
 */

import {
  checkpoint,
  cond,
  customJvp,
  customVjp,
  ForwardAccumulator,
  GradientTape,
  grad,
  jit,
  jvp,
  scan,
  stack,
  type Tensor,
  tensor,
  vjp,
  vmap,
  whileLoop,
} from "cotangent";
import fc, { type Arbitrary } from "fast-check";
import { matrix, OPERATIONS, shaped } from "./operations.js";

/** `a` and `b` count back through all values in scope, so any numbers make a valid program, and shrinking is free. */
export interface Step {
  readonly op: string;
  readonly a: number;
  readonly b: number;
  readonly k: number;
  readonly body?: readonly Step[];
}

type Binary = (x: Tensor, y: Tensor) => Tensor;
type Construct = (f: Binary, a: Tensor, b: Tensor, k: number, isPlain: boolean) => Tensor;

/** Sizes past this are not looped over in JavaScript. */
const MAX_LOOP = 4;

const rowsOf = (x: Tensor): Tensor => matrix(x).slice([0, MAX_LOOP]);
const unstack = (x: Tensor): Tensor[] => Array.from({ length: x.shape[0] }, (_, i) => x.slice(i));
const vectorOf = (x: Tensor): Tensor => (x.ndim === 2 ? x.mean(0) : x);

const CONSTRUCTS: Record<string, Construct> = {
  jit: (f, a, b, _, isPlain) => (isPlain ? f : jit(f))(a, b),
  jitTwice(f, a, b, _, isPlain) {
    const g = isPlain ? f : jit(f);
    return g(a, b)
      .add(jvp(g, [a.cos(), b], [a, b])[1].sin())
      .add(g(a.sin(), b));
  },
  tape(f, a, b, k, isPlain) {
    const loss = (x: Tensor): Tensor => f(x, b).sin().mean();
    const x = a.mul(0.9);
    if (k % 2 === 0) {
      if (isPlain) return grad(loss)(x);
      const tape = new GradientTape();
      tape.watch(x);
      return tape.gradient(
        tape.record(() => loss(x)),
        x,
        { unconnected: "zero" },
      );
    }
    if (isPlain) return jvp(loss, [x], [a.cos()])[1];
    const accumulator = new ForwardAccumulator(x, a.cos());
    const y = accumulator.record(() => loss(x));
    return accumulator.jvp(y) ?? y.zerosLike();
  },
  // The pullback runs under a transform that its forward pass never saw.
  pullbackLater(f, a, b, k, isPlain) {
    const [y, pull] = vjp(f, [a, b]);
    const g = (seed: Tensor): Tensor => pull(seed)[0].sin();
    if (isPlain) return g(y.cos());
    return k % 3 === 0 ? vmap(g)(stack([y, y.cos()])).slice(1) : (k % 3 === 1 ? jit(g) : checkpoint(g))(y.cos());
  },
  checkpoint: (f, a, b, _, isPlain) => (isPlain ? f : checkpoint(f))(a, b),
  grad: (f, a, b, k) => grad((x: Tensor, y: Tensor) => f(x, y).sin().mean(), { argnums: k % 2 })(a, b) as Tensor,
  jvp: (f, a, b, k) => jvp(f, [a, b], [shaped(b, a.shape).cos(), k % 2 ? b.sin() : null])[1].sin(),
  vjp(f, a, b, k) {
    const [y, pull] = vjp(f, [a, b]);
    const first = pull(y.cos())[k % 2].sin();
    return k % 3 ? first : first.add(pull(shaped(a, y.shape))[k % 2].sin());
  },
  vmap(f, a, b, k, isPlain) {
    const g: Binary = (x, y) => vectorOf(f(x, y));
    const xs = rowsOf(a);
    const [isMapped, axis] = [k % 2 === 0, (k >> 1) % 2];
    const ys = isMapped ? shaped(b, xs.shape) : b;
    if (isPlain) return stack(unstack(xs).map((x, i) => g(x, isMapped ? ys.slice(i) : ys)));
    return vmap(g, { inAxes: [axis, isMapped ? 0 : null] })(axis ? xs.transpose() : xs, ys);
  },
  customVjp(f, a, b, k, isPlain) {
    if (isPlain) return f(a, b).sin();
    const whole = customVjp((x: Tensor, y: Tensor) => {
      const value = f(x, y);
      const slope = value.cos();
      return [value.sin(), (cotangent: Tensor) => vjp(f, [x, y])[1](cotangent.mul(slope))];
    });
    const byPullback = customVjp((x: Tensor, y: Tensor) => vjp((p: Tensor, q: Tensor) => f(p, q).sin(), [x, y]));
    const last = customVjp((x: Tensor) => [x.sin(), (cotangent: Tensor) => [cotangent.mul(x.cos())]]);
    return k % 3 === 0 ? last(f(a, b)) : (k % 3 === 1 ? whole : byPullback)(a, b);
  },
  customOutput(f, a, b, _, isPlain) {
    const squash = customVjp((x: Tensor) => {
      const y = x.mul(shaped(b, x.shape)).tanh();
      return [y, (cotangent: Tensor) => [cotangent.mul(y.square().neg().add(1)).mul(shaped(b, x.shape))]];
    });
    const x = f(a, b);
    return isPlain ? x.mul(shaped(b, x.shape)).tanh() : squash(x);
  },
  customJvp(f, a, b, k, isPlain) {
    if (isPlain) return f(a, b).sin();
    const g: Binary = (x, y) => f(x, y).sin();
    const sine: (x: Tensor) => Tensor = customJvp(
      (x: Tensor) => x.sin(),
      ([x], [t]) => [sine(x), t.mul(x.cos())],
    );
    return k % 2 ? sine(f(a, b)) : customJvp(g, (primals, tangents) => jvp(g, primals, tangents))(a, b);
  },
  cond(f, a, b, k, isPlain) {
    const test = b.mean().greater(0.0421);
    const [yes, no]: Binary[] = [(x, y) => shaped(f(x, y), a.shape), (x) => (k % 2 ? x : a.cos().mul(b.mean()))];
    // Both branches are finite, so a select is the same function, and needs no value to be read.
    return isPlain ? test.where(yes(a, b), no(a, b)) : cond(test, yes, no, a, b);
  },
  scan(f, a, b, k, isPlain) {
    const reverse = k % 2 === 1;
    const step = ([p, q]: Tensor[], x: Tensor): [Tensor[], Tensor] => {
      const y = f(p, x);
      return [k & 2 ? [q, shaped(y, a.shape).sin()] : [shaped(y, a.shape).sin(), q], vectorOf(y)];
    };
    let [carry, ys] = [[a, a.cos()], [] as Tensor[] | Tensor];
    if (isPlain) {
      const xs = [...unstack(rowsOf(b)).entries()];
      const results: Tensor[] = [];
      for (const [i, x] of reverse ? xs.reverse() : xs) [carry, results[i]] = step(carry, x);
      ys = stack(results);
    } else [carry, ys] = scan(step, carry, rowsOf(b), { reverse });
    return k & 4 ? carry[0] : k & 8 ? (ys as Tensor) : carry[1].add(shaped(ys as Tensor, a.shape));
  },
  whileLoop(f, a, b, k, isPlain) {
    const steps =
      k % 2
        ? b
            .mean()
            .greater(0.0421)
            .cast("int32")
            .add(k % 3)
        : tensor(k % 3, { dtype: "int32" });
    const step = (x: Tensor): Tensor => shaped(f(x, b), a.shape).sin();
    if (isPlain) return [0, 1, 2].slice(0, (k % 3) + (k % 2)).reduce((x, i) => steps.greater(i).where(step(x), x), a);
    return whileLoop(
      ({ i }) => i.less(steps),
      ({ i, x }) => ({ i: i.add(1), x: step(x) }),
      { i: tensor(0, { dtype: "int32" }), x: a },
      { maxSteps: 3 },
    ).x;
  },
};

export const CONSTRUCT_NAMES = Object.keys(CONSTRUCTS);

/** The last value. A body sees all the values of the programs around it, and so captures them. */
export function interpret(steps: readonly Step[], scope: readonly Tensor[], isPlain: boolean): Tensor {
  const values = [...scope];
  for (const { op, a, b, k, body } of steps) {
    const [first, second] = [a, b].map((back) => values[values.length - 1 - (back % values.length)]);
    const visible = [...values];
    const f: Binary = (x, y) => interpret(body ?? [], [...visible, y, x], isPlain);
    values.push(body ? CONSTRUCTS[op](f, first, second, k, isPlain) : OPERATIONS[op](first, second, k));
  }
  return values[values.length - 1];
}

/** Most steps use the value before them, so that little of a program is dead. */
export function programs(depth: number, maxLength: number, constructs = CONSTRUCT_NAMES): Arbitrary<Step[]> {
  const a = fc.oneof(
    { withCrossShrink: true },
    { arbitrary: fc.constant(0), weight: 3 },
    { arbitrary: fc.nat(4), weight: 1 },
  );
  const operands = { a, b: fc.nat(6), k: fc.nat(23) };
  const plain = { noNullPrototype: true };
  const simple = fc.record({ op: fc.constantFrom(...Object.keys(OPERATIONS)), ...operands }, plain);
  const nested = (): Arbitrary<Step> =>
    fc.record({ op: fc.constantFrom(...constructs), ...operands, body: programs(depth - 1, 3, constructs) }, plain);
  const step = depth === 0 ? simple : fc.oneof({ withCrossShrink: true }, simple, nested());
  return fc.array<Step>(step, { minLength: 1, maxLength, size: "max" });
}
