// Built by each bundler, and run by cotangent/register: TypeScript with a directive, a CommonJS file and a package.
import { detectAnomalies, grad, jit } from "cotangent";
import { vec3 } from "gl-matrix";
import drag from "./drag.cjs";

function range(angle: number, speed: number): number {
  "use cotangent";
  if (angle <= 0) return 0;
  return (speed ** 2 * Math.sin(2 * angle)) / 10;
}

function broken(x: number): number {
  "use cotangent";
  const shifted: number = x - 1;
  return Math.sqrt(shifted);
}

function lineOfAnomaly(): string | undefined {
  try {
    detectAnomalies(() => grad(broken)(0));
  } catch (error) {
    return /main\.ts:(\d+)/.exec((error as Error).message)?.[1];
  }
}

const length = (point: [number, number, number]): number => vec3.length(point);
console.log(
  JSON.stringify({
    plain: range(0.5, 10),
    slopes: [0.5, -1].map((angle) => jit(grad(range))(angle, 10).item()),
    commonJs: grad(drag)(-3).item(),
    package: grad(length)([3, 0, 4]).map((slope) => slope.item().toFixed(6)),
    line: lineOfAnomaly(),
  }),
);
