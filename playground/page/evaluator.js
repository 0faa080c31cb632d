// Runs the visitor's function in a worker, which the page can end if it never returns.
import * as cotangent from "cotangent";

const { explain, grad, tensor } = cotangent;
const POINTS = 401;
const NAMES = ["f", "f′", "f″"];

function compile(code) {
  // As parameters, the exports are in scope. A direct eval gives the value of the last statement.
  const f = new Function(...Object.keys(cotangent), "eval_", "return eval(eval_)")(...Object.values(cotangent), code);
  if (typeof f !== "function") throw new TypeError("End the code with a function, such as (x) => sin(x)");
  return [f, grad(f), grad(grad(f))];
}

function sample(functions, from, to) {
  if (!(from < to)) throw new RangeError("The range of x is empty; give a start below the end");
  return functions.flatMap((f, order) =>
    Array.from({ length: POINTS }, (_, i) => {
      const x = from + ((to - from) * i) / (POINTS - 1);
      return { x, y: tensor(f(tensor(x))).item(), curve: NAMES[order] };
    }),
  );
}

/** A function that reads its argument's value can be plotted, though not staged. */
function describe(f) {
  try {
    const explanation = explain(f, 1);
    return { program: String(explanation), diagram: explanation.toMermaid() };
  } catch (error) {
    return { program: error.message };
  }
}

self.onmessage = ({ data: { code, from, to, order } }) => {
  try {
    const functions = compile(code);
    self.postMessage({ points: sample(functions, from, to), ...describe(functions[order]) });
  } catch (error) {
    self.postMessage({ error: String(error) });
  }
};
self.postMessage("ready");
