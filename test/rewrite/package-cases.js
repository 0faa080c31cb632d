// Prints each case's value and gradient: by finite differences as it stands, or with --differentiate once it is rewritten.
import { Bezier } from "bezier-js";
import { grad, jit, valueAndGrad } from "cotangent";
import * as culori from "culori";
import * as geo from "d3-geo";
import { mat3, mat4, quat, vec3 } from "gl-matrix";
import * as statistics from "simple-statistics";

const mixed = (values) => [...values].reduce((sum, value, i) => sum + Math.cos(i + 1) * value, 0);
const rgb = ([r, g, b]) => ({ mode: "rgb", r, g, b });
const channels = (colour) => mixed(Object.values(colour).filter((value) => typeof value === "number"));
const pairs = (list) => list.flatMap((x, i) => (i % 2 ? [] : [[x, list[i + 1]]]));
const polygon = (list) => ({ type: "Polygon", coordinates: [[...pairs(list), pairs(list)[0]]] });
const point = ({ x, y }) => x + 2 * y;

const SIX = [0.3, -1.2, 0.8, 2.1, 0.45, -0.7];
const COLOUR = [0.8, 0.35, 0.2];
const SAMPLE = [2.31, 0.4, 5.1, 3.37, 1.9, 4.2, 0.8, 2.93];
const CORNERS = [1, 2, 3, 21, 24, 18, 19, -3];
const CURVE = [0.1, 0.2, 1, 2.3, 3, -1, 4.2, 1.1];

/** The function, its point, and whether it has only such branches as `jit` allows. */
const CASES = {
  "gl-matrix: a rotation": [(p) => mixed(vec3.rotateY([], p.slice(0, 3), [0, 1, 0.5], p[3])), SIX, true],
  "gl-matrix: a cross product": [(p) => mixed(vec3.normalize([], vec3.cross([], p, p.slice(3)))), SIX, true],
  "gl-matrix: an angle": [(p) => vec3.angle(p.slice(0, 3), p.slice(3)), SIX, true],
  "gl-matrix: an inverse": [(p) => mixed(mat3.invert([], [...p, 1, 2, 3])), SIX],
  "gl-matrix: a camera": [(p) => mixed(mat4.lookAt(new Float64Array(16), p.slice(0, 3), p.slice(3), [0, 1, 0])), SIX],
  "gl-matrix: slerp": [
    (p) => mixed(quat.slerp([], quat.fromEuler([], 40 * p[0], 9, p[1]), [0, 0.6, 0, 0.8], p[2])),
    SIX,
  ],
  ...Object.fromEntries(
    ["oklab", "lab", "lch", "hsl", "hsv", "luv", "p3", "jab", "okhsl", "cubehelix"].map((mode) => [
      `culori: ${mode}`,
      [(p) => channels(culori.converter(mode)(rgb(p))), COLOUR],
    ]),
  ),
  "culori: CIEDE2000": [(p) => culori.differenceCiede2000()(rgb(p), "steelblue"), COLOUR],
  "culori: contrast": [(p) => culori.wcagContrast(rgb(p), "white"), COLOUR],
  "culori: a gradient": [(p) => channels(culori.interpolate([rgb(p), "navy"], "oklch")(p[1])), COLOUR],
  ...Object.fromEntries(
    "mean standardDeviation median geometricMean harmonicMean sampleSkewness sampleKurtosis interquartileRange mad sum max"
      .split(" ")
      .map((name) => [`simple-statistics: ${name}`, [(p) => statistics[name](p), SAMPLE]]),
  ),
  "simple-statistics: quantile": [(p) => statistics.quantile(p, 0.3), SAMPLE],
  "simple-statistics: correlation": [(p) => statistics.sampleCorrelation(p.slice(0, 4), p.slice(4)), SAMPLE],
  "simple-statistics: regression": [(p) => mixed(Object.values(statistics.linearRegression(pairs(p)))), SAMPLE],
  "simple-statistics: a t-test": [(p) => statistics.tTestTwoSample(p.slice(0, 4), p.slice(4)), SAMPLE],
  ...Object.fromEntries(
    ["geoMercator", "geoAlbers", "geoEqualEarth", "geoOrthographic", "geoNaturalEarth1"].flatMap((name) => [
      [`d3-geo: ${name}`, [(p) => mixed(geo[name]().rotate([p[2], p[3]])(p)), [12, 41, 5, -8]]],
      [`d3-geo: ${name}, inverted`, [(p) => mixed(geo[name]().invert(p)), [510, 220]]],
    ]),
  ),
  "d3-geo: a distance": [(p) => geo.geoDistance(...pairs(p)), CORNERS],
  "d3-geo: an area": [(p) => geo.geoArea(polygon(p)), CORNERS],
  "d3-geo: a centroid": [(p) => mixed(geo.geoCentroid(polygon(p))), CORNERS],
  "d3-geo: a projected area": [(p) => geo.geoPath(geo.geoMercator()).area(polygon(p)), CORNERS],
  "bezier-js: a length": [(p) => new Bezier(...p).length(), CURVE],
  "bezier-js: a point": [(p) => point(new Bezier(p).get(p[1])), CURVE],
  "bezier-js: a normal": [(p) => point(new Bezier(...p).normal(0.4)), CURVE],
  "bezier-js: a curvature": [(p) => new Bezier(...p).curvature(0.3).k, CURVE],
  "bezier-js: a part": [(p) => new Bezier(...p).split(0.2, p[1] + 0.5).length(), CURVE],
  "bezier-js: a bounding box": [(p) => new Bezier(...p).bbox().y.max, CURVE],
};

const STEP = 1e-5;
const items = (list) => list.map((each) => each.item());

function differentiated([f, at, compiles]) {
  const [value, slopes] = valueAndGrad(f)(at);
  const gradients = compiles ? [slopes, jit(grad(f))(at)] : [slopes];
  return { plain: f(at), value: value.item(), gradients: gradients.map(items) };
}

const differenced = ([f, at]) => ({
  value: f(at),
  gradient: at.map((x, i) => (f(at.with(i, x + STEP)) - f(at.with(i, x - STEP))) / (2 * STEP)),
});

function resultOf(each) {
  try {
    return process.argv.includes("--differentiate") ? differentiated(each) : differenced(each);
  } catch (error) {
    return { error: error.stack };
  }
}

console.log(JSON.stringify(Object.fromEntries(Object.entries(CASES).map(([name, each]) => [name, resultOf(each)]))));
