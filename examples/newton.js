// Newton's method on Rosenbrock's function, whose minimum is at (1, 1).
import { grad, hessian, jit, linalg, tensor } from "cotangent";

function rosenbrock(point) {
  const [x, y] = [point.slice(0), point.slice(1)];
  return y.sub(x.square()).square().mul(100).add(x.sub(1).square());
}

const step = jit((point) => point.sub(linalg.solve(hessian(rosenbrock)(point), grad(rosenbrock)(point))));

let point = tensor([-1.2, 1], { dtype: "float64" });
for (let i = 1; i <= 7; i++) {
  point = step(point);
  console.log(`step ${i}: f = ${rosenbrock(point).item().toExponential(2)}`);
}
console.log(`distance from the minimum ${point.sub(1).norm().item().toExponential(1)}`);
