// Trains the digits model on the chosen device, and draws its loss as it falls.
import { lineY, plot } from "@observablehq/plot";
import { webgpu } from "cotangent/webgpu";
import { train } from "./digits.js";

const form = document.querySelector("#trainer");
const { device, epochs, rate, start, stop } = form.elements;
const [chart, status] = ["#loss", "#status"].map((id) => document.querySelector(id));

function draw(history, length) {
  const points = history.flatMap((entry) =>
    ["training", "test"].map((set) => ({ epoch: entry.epoch, loss: entry[set], set })),
  );
  chart.replaceChildren(
    plot({
      width: chart.clientWidth,
      height: 280,
      color: { legend: true, domain: ["training", "test"] },
      x: { domain: [0, length], label: "epoch" },
      y: {
        type: "log",
        grid: true,
        tickFormat: "~g",
        label: "loss",
        domain: history.length > 1 ? undefined : [0.01, 3],
      },
      marks: [lineY(points, { x: "epoch", y: "loss", stroke: "set", strokeWidth: 2 })],
    }),
  );
}

function setRunning(isRunning) {
  start.disabled = isRunning;
  stop.disabled = !isRunning;
}

let gpu;

async function run() {
  const where = device.selectedOptions[0].text;
  const settings = { device: "cpu", epochs: epochs.valueAsNumber, rate: rate.valueAsNumber };
  if (device.value === "gpu") settings.device = gpu ??= await webgpu();
  const history = [];
  for await (const entry of train(await (await fetch("digits.csv")).text(), settings)) {
    history.push(entry);
    draw(history, settings.epochs);
    status.textContent = `Epoch ${entry.epoch} on the ${where}: test accuracy ${(100 * entry.accuracy).toFixed(1)}%`;
    await new Promise(requestAnimationFrame);
    if (stop.disabled) return;
  }
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  setRunning(true);
  status.className = "";
  status.textContent = "Starting";
  await run().catch((error) => {
    status.className = "error";
    status.textContent = error.message;
  });
  setRunning(false);
});
stop.addEventListener("click", () => {
  stop.disabled = true;
});
draw([], epochs.valueAsNumber);
