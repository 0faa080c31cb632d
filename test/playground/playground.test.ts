// Drives the playground, built against dist/, in Chromium. SCREENSHOTS names a folder to keep pictures in.
import { afterAll, afterEach, test as always, beforeAll, expect } from "vitest";
import { playgroundFiles } from "../../playground/build.js";
import { serve } from "../../playground/server.js";
import { launchChromium } from "../../scripts/chromium.js";

// As in the GPU tests, a missing browser is a failure only where COTANGENT_REQUIRE_GPU says so.
const browser = await Promise.resolve()
  .then(launchChromium)
  .catch((error) => {
    if (process.env.COTANGENT_REQUIRE_GPU) throw error;
    process.stderr.write(`Skipping the playground tests. ${error.message}\n`);
  });
const test = always.runIf(browser);

let server;
let page;
const pageErrors = [];

beforeAll(async () => {
  server = await serve(await playgroundFiles());
  page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => pageErrors.push(error));
  await page.goto(server.url);
}, 300_000);

afterEach(async ({ task }) => {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${task.name.replace(/\W+/g, "-")}.png`, fullPage: true });
  expect(pageErrors.splice(0)).toEqual([]);
});

afterAll(async () => {
  await browser?.close();
  server?.close();
});

const shows = (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();

/** The plotted points of each curve, in pixels. */
async function curves() {
  const paths = await page
    .locator('#curves [aria-label="line"] path')
    .evaluateAll((all) => all.map((path) => path.getAttribute("d")));
  return paths.map((path) => [...path.matchAll(/[ML]([^,]+),([^ML]+)/g)].map(([, x, y]) => [Number(x), Number(y)]));
}

test("plots a function with two derivatives, and its graph", async () => {
  await shows("#graph svg", "sin");
  expect(await page.evaluate(() => crossOriginIsolated)).toBe(true);
  expect((await curves()).map((points) => points.length)).toEqual([401, 401, 401]);
});

test("follows edits", async () => {
  await page.fill("#code", "const half = (y) => y.div(2);\n(x) => half(x.square())");
  await page.selectOption("[name=order]", "0");
  await shows("#program", "v1: float64[] = Square(v0)");
  const [f, slope, curvature] = await curves();
  const [zero, one] = [f[200][1], curvature[0][1]];
  const atFive = [f, slope, curvature].map((points) => (points[400][1] - zero) / (one - zero));
  for (const [i, expected] of [12.5, 5, 1].entries()) expect(atFive[i]).toBeCloseTo(expected, 2);
});

test("every preset plots", async () => {
  for (const name of await page.locator("[name=preset] option").allTextContents()) {
    const before = await page.textContent("#program");
    await page.selectOption("[name=preset]", name);
    await page.waitForFunction(
      (old) => document.querySelector("#error").textContent || document.querySelector("#program").textContent !== old,
      before,
    );
    expect(await page.textContent("#error"), name).toBe("");
    expect((await curves()).length, name).toBe(3);
  }
});

test("shows mistakes as text, and recovers from a function that never ends", async () => {
  await page.fill("#code", "(x) => x * x");
  await shows("#error", "tensor is not a number");
  await page.fill("#code", "() => { throw new Error('<b>bold</b>'); }");
  await shows("#error", "<b>bold</b>");
  await page.fill("#code", "() => { for (;;); }");
  await shows("#error", "Stopped after");
  await page.fill("#code", "tan");
  await shows("#graph svg", "tan");
  expect(await page.textContent("#error")).toBe("");
});

test.each([
  ["CPU", 30, 90],
  ["GPU", 3, 80],
])("trains the digits on the %s", async (device, epochs, accuracy) => {
  await page.selectOption("[name=device]", device);
  await page.fill("[name=epochs]", String(epochs));
  await page.click("[name=start]");
  await page.locator("[name=start]:enabled").waitFor();
  const status = await page.textContent("#status");
  expect(status).toContain(`Epoch ${epochs} on the ${device}`);
  expect(Number(/([\d.]+)%/.exec(status)[1])).toBeGreaterThan(accuracy);
  expect(await page.locator('#loss [aria-label="line"] path').count()).toBe(2);
});

test("training stops on request", async () => {
  await page.selectOption("[name=device]", "CPU");
  await page.fill("[name=epochs]", "1000");
  await page.click("[name=start]");
  await shows("#status", "on the CPU");
  await page.click("[name=stop]");
  await page.locator("[name=start]:enabled").waitFor();
  expect(await page.textContent("#status")).not.toContain("Epoch 1000");
});
