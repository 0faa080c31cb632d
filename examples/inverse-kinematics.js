// Inverse kinematics of an arm with five joints, differentiated through gl-matrix as it comes from npm.
// Run: COTANGENT_INCLUDE=gl-matrix node --import cotangent/register examples/inverse-kinematics.js
"use cotangent";

import { leastSquares } from "cotangent/optim";
import { glMatrix, mat4, vec3 } from "gl-matrix";

// Its default, Float32Array, works too, but would round each step to seven digits.
glMatrix.setMatrixArrayType(Float64Array);

const JOINTS = [
  { axis: [0, 0, 1], length: 0.3 },
  { axis: [0, 1, 0], length: 0.9 },
  { axis: [0, 1, 0], length: 0.7 },
  { axis: [0, 0, 1], length: 0.1 },
  { axis: [0, 1, 0], length: 0.2 },
];

/** Where the tip is, and where it points. */
function hand(angles) {
  const pose = mat4.create();
  for (const [i, { axis, length }] of JOINTS.entries()) {
    mat4.rotate(pose, pose, angles[i], axis);
    mat4.translate(pose, pose, [0, 0, length]);
  }
  return { position: mat4.getTranslation([], pose), direction: [pose[8], pose[9], pose[10]] };
}

const target = { position: [0.8, 0.6, 0.5], direction: vec3.normalize([], [1, 0, -1]) };

function misses(angles) {
  const { position, direction } = hand(angles);
  return [vec3.subtract([], position, target.position), vec3.subtract([], direction, target.direction)];
}

const { x, iterations } = leastSquares(misses, [0.1, 0.5, 0.5, 0.1, 0.5], { lower: -2.6, upper: 2.6 });
const angles = x.map((angle) => angle.item());
console.log(`angles ${angles.map((angle) => angle.toFixed(3)).join(", ")}, after ${iterations} steps`);
console.log(`distance from the target ${Math.hypot(...misses(angles).flat()).toExponential(1)}`);
