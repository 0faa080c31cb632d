// Plots the function in the editor with its derivatives, and shows what it compiles to.
import { lineY, plot, pointerX, ruleY, tip } from "@observablehq/plot";

const PRESETS = {
  "A wave packet": "(x) => sin(x.mul(2)).mul(exp(x.square().div(-6)))",
  "An activation": "(x) => gelu(x)",
  "A matrix":
    "// The log-determinant of a 2 × 2 matrix\n(x) => linalg.slogdet([[x.square().add(2), x], [x, cosh(x)]])[1]",
  "A compiled loop":
    "// Four steps of y ← sin(x + y)\n(x) => scan((y) => [sin(x.add(y)), null], x, null, { length: 4 })[0]",
  "Plain if": "(x) => {\n  if (x.item() < 0) return tanh(x);\n  return sin(x);\n}",
};
const TIME_LIMIT = 5000;
const TYPING_PAUSE = 250;

const form = document.querySelector("#editor");
const { preset, code, from, to, order } = form.elements;
const [curves, program, graph, errorLine] = ["#curves", "#program", "#graph", "#error"].map((id) =>
  document.querySelector(id),
);

let worker;
const reply = () =>
  new Promise((resolve) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => resolve({ error: message ?? "The evaluator did not load" });
  });

async function evaluate(request) {
  if (!worker) {
    worker = new Worker("evaluator.js", { type: "module" });
    await reply();
  }
  worker.postMessage(request);
  const result = await Promise.race([reply(), new Promise((resolve) => setTimeout(resolve, TIME_LIMIT, null))]);
  if (result) return result;
  worker.terminate();
  worker = undefined;
  return { error: `Stopped after ${TIME_LIMIT / 1000} s; does the function end?` };
}

/** The values to show. Near a pole, the few largest would flatten all the rest. */
function visibleRange(points) {
  const values = Float64Array.from([0, ...points.map(({ y }) => y).filter(Number.isFinite)]).sort();
  const [least, low, high, most] = [0, 0.05, 0.95, 1].map((share) => values[Math.round(share * (values.length - 1))]);
  const reach = 2 * (high - low) || Infinity;
  return [Math.max(least, low - reach), Math.min(most, high + reach)];
}

async function show({ error, points, diagram, program: text }) {
  errorLine.textContent = error ?? "";
  for (const view of [curves, program, graph]) view.classList.toggle("stale", error !== undefined);
  if (error !== undefined) return;
  const line = { x: "x", y: "y", stroke: "curve" };
  curves.replaceChildren(
    plot({
      width: curves.clientWidth,
      height: 320,
      color: { legend: true },
      y: { grid: true, nice: true, label: null, domain: visibleRange(points) },
      marks: [ruleY([0]), lineY(points, { ...line, clip: true, strokeWidth: 2 }), tip(points, pointerX(line))],
    }),
  );
  program.textContent = text;
  graph.replaceChildren();
  if (diagram) graph.innerHTML = await (await import("./diagram.js")).renderDiagram(diagram);
}

let updates = Promise.resolve();
let timer;

function update() {
  clearTimeout(timer);
  const request = () => ({ code: code.value, from: from.valueAsNumber, to: to.valueAsNumber, order: order.value });
  timer = setTimeout(() => {
    updates = updates
      .then(() => evaluate(request()))
      .then(show)
      .catch((error) => {
        errorLine.textContent = String(error);
      });
  }, TYPING_PAUSE);
}

function choosePreset() {
  code.value = PRESETS[preset.value];
  update();
}

preset.append(...Object.keys(PRESETS).map((name) => new Option(name)));
preset.addEventListener("change", choosePreset);
for (const field of [code, from, to, order]) field.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
choosePreset();
