import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import { describeSetting, times } from "./format.js";

const PEER = "against the best correct JavaScript peer";
const JAX = "against JAX";
const [AHEAD, BEHIND] = ["#2a7ab0", "#d9822b"];

/**
 * Bars that grow from 1× on a logarithmic axis, so that a loss is as visible as a win.
 * @param {import("./summary.js").Summary} summary
 * @returns {string} An SVG document.
 */
export function toChart({ setting, rows }) {
  const bars = rows
    .flatMap(({ workload, bestPeer, speedAgainstPeer, speedAgainstJax }) => [
      { workload, panel: PEER, speed: speedAgainstPeer, label: `${times(speedAgainstPeer)} ${bestPeer}` },
      { workload, panel: JAX, speed: speedAgainstJax, label: times(speedAgainstJax) },
    ])
    .filter(({ speed }) => speed);
  if (bars.length === 0) throw new Error("There is nothing to chart: a ratio needs cotangent and another engine.");

  const panels = [PEER, JAX].filter((panel) => bars.some((bar) => bar.panel === panel));
  const gaps = panels
    .flatMap((panel) => rows.map(({ workload }) => ({ workload, panel })))
    .filter((gap) => !bars.some((bar) => bar.workload === gap.workload && bar.panel === gap.panel));
  const speeds = [1, ...bars.map(({ speed }) => speed)];
  const [low, high] = [Math.min(...speeds) / 1.5, Math.max(...speeds)];
  // Labels sit to the right of the bars, and need a fixed share of the axis.
  const domain = [low, high * Math.max(2, (high / low) ** 0.5)];
  const caption = describeSetting(setting);
  const place = { y: "workload", fx: "panel" };
  const beside = { ...place, textAnchor: "start", dx: 5 };
  const marginBottom = 45 + 16 * caption.length;

  const svg = Plot.plot({
    document: parseHTML("<html></html>").document,
    width: 900,
    height: 60 + 28 * rows.length + marginBottom,
    marginTop: 60,
    marginLeft: 100,
    marginBottom,
    x: {
      type: "log",
      domain,
      label: null,
      grid: true,
      ticks: [0.01, 0.1, 1, 10, 100, 1e3, 1e4].filter((tick) => tick > domain[0] && tick < domain[1]),
      tickFormat: times,
    },
    y: { domain: rows.map(({ workload }) => workload), label: null, tickSize: 0 },
    fx: { domain: panels, label: null },
    marks: [
      Plot.barX(bars, { ...place, x1: 1, x2: "speed", fill: ({ speed }) => (speed >= 1 ? AHEAD : BEHIND) }),
      Plot.ruleX([1]),
      Plot.text(bars, { ...beside, x: ({ speed }) => Math.max(speed, 1), text: "label" }),
      Plot.text(gaps, { ...beside, x: 1, text: () => "no result to compare", fill: "gray" }),
      Plot.text(["cotangent's speed: right of 1× is faster"], {
        fx: () => panels[0],
        frameAnchor: "top-left",
        dy: -50,
        fontSize: 16,
        fontWeight: "bold",
      }),
      Plot.text([caption.join("\n")], {
        fx: () => panels[0],
        frameAnchor: "bottom-left",
        lineAnchor: "top",
        dy: 35,
        lineHeight: 1.3,
        fill: "gray",
      }),
    ],
  });
  svg.setAttribute("xmlns", "http://www.w3.org/2000/svg");
  svg.setAttribute("font-size", "12");
  // An opaque background keeps the text legible on a dark page.
  svg.setAttribute("style", "background: white; color: black");
  return svg.outerHTML;
}
