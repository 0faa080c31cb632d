// Functions of numbers, as people write them. bench/plain.js runs this file as it is, and rewritten.
import { Bezier } from "bezier-js";
import { converter, differenceCiede2000 } from "culori";
import { geoArea, geoMercator } from "d3-geo";
import { mat4, vec3 } from "gl-matrix";
import { linearRegression, standardDeviation } from "simple-statistics";

function normalCdf(x) {
  const t = 1 / (1 + 0.2316419 * Math.abs(x));
  const series = t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  const tail = (Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI)) * series;
  return x < 0 ? tail : 1 - tail;
}

function blackScholes(spot, strike, rate, volatility, years) {
  const spread = volatility * Math.sqrt(years);
  const d = (Math.log(spot / strike) + (rate + volatility ** 2 / 2) * years) / spread;
  return spot * normalCdf(d) - strike * Math.exp(-rate * years) * normalCdf(d - spread);
}

function escapeTime(re, im) {
  let [x, y, steps] = [0, 0, 0];
  while (steps < 200 && x * x + y * y < 4) {
    const next = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next;
    steps++;
  }
  return steps;
}

const SIZE = 40;
const matrices = [0, 1, 2].map((n) => Float64Array.from({ length: SIZE * SIZE }, (_, i) => Math.sin(i + n)));

function product(a, b, out) {
  out.fill(0);
  for (let i = 0; i < SIZE; i++)
    for (let k = 0; k < SIZE; k++)
      for (let j = 0; j < SIZE; j++) out[i * SIZE + j] += a[i * SIZE + k] * b[k * SIZE + j];
  return out[5];
}

class Vector {
  constructor(x, y) {
    this.x = x;
    this.y = y;
  }
  plus(other, scale) {
    return new Vector(this.x + scale * other.x, this.y + scale * other.y);
  }
  get length() {
    return Math.sqrt(this.x * this.x + this.y * this.y);
  }
}

function orbit(speed) {
  let [position, velocity] = [new Vector(1, 0), new Vector(0, speed)];
  for (let i = 0; i < 100; i++) {
    const distance = position.length;
    velocity = velocity.plus(position, -0.01 / (distance * distance * distance));
    position = position.plus(velocity, 0.01);
  }
  return position.x;
}

const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
const samples = Array.from({ length: 200 }, (_, i) => Math.sin(i * i));
const pairs = samples.map((y, x) => [x, y]);
const [toLab, distance, mercator] = [converter("oklab"), differenceCiede2000(), geoMercator()];
const [pose, point, axis] = [mat4.create(), vec3.create(), vec3.fromValues(1, 2, 3)];

export const workloads = {
  "Black-Scholes": (t) => blackScholes(100 + t, 95, 0.02, 0.3, 1.5),
  Mandelbrot: (t) => escapeTime(-0.75 + t / 100, 0.05),
  "typed arrays": () => product(...matrices),
  "small objects": (t) => orbit(1 + t / 10),
  recursion: () => fibonacci(15),
  "map and reduce": (t) => samples.map((x) => x * t).reduce((sum, x) => sum + x * x, 0),
  "sort and spread": (t) => Math.max(...samples.toSorted((a, b) => (a - b) * (1 + t))),
  "gl-matrix": (t) =>
    vec3.transformMat4(point, axis, mat4.invert(pose, mat4.rotate(pose, mat4.identity(pose), t, axis)))[0],
  culori: (t) => distance(toLab({ mode: "rgb", r: t, g: 0.4, b: 0.6 }), { mode: "rgb", r: 0.2, g: 0.5, b: 0.1 }),
  "simple-statistics": () => standardDeviation(samples) + linearRegression(pairs).m,
  "d3-geo": (t) =>
    mercator([t, 40])[1] +
    geoArea({
      type: "Polygon",
      coordinates: [
        [
          [0, 0],
          [t, 10],
          [10, 10],
          [0, 0],
        ],
      ],
    }),
  "bezier-js": (t) => new Bezier(0, 0, 1, 2 + t, 3, -1, 4, 1).length(),
};
