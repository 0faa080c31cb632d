import { once } from "node:events";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../../scripts/chromium.js";
import { describeGpu } from "./support.js";

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const ISOLATION = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };

async function servePage() {
  const { outputFiles } = await build({
    entryPoints: [pathOf("page.js")],
    alias: {
      cotangent: pathOf("../../src/entries/index.ts"),
      "cotangent/webgpu": pathOf("../../src/entries/webgpu.ts"),
    },
    bundle: true,
    format: "esm",
    write: false,
  });
  const server = createServer(({ url }, response) => {
    const [type, body] =
      url === "/page.js" ? ["text/javascript", outputFiles[0].text] : ["text/html", "<!doctype html>"];
    response.writeHead(200, { ...ISOLATION, "Content-Type": type }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return `http://localhost:${server.address().port}/`;
}

describeGpu("in Chromium", () => {
  test("a network trains alike on both devices, memory stays bounded, and a lost device is replaced", async (context) => {
    const url = await servePage();
    const browser = await Promise.resolve()
      .then(launchChromium)
      .catch((error) => (process.env.COTANGENT_REQUIRE_GPU ? Promise.reject(error) : context.skip(error.message)));
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.goto(url);
    const { isolated, cpu, gpu, values, counted, lost, renewed } = await page.evaluate(
      'import("/page.js").then(({ run }) => run())',
    );
    expect([isolated, cpu.device, gpu.device]).toEqual([true, "cpu", "webgpu"]);
    expect(cpu.last).toBeLessThan(cpu.first / 2);
    expect(gpu.first).toBeCloseTo(cpu.first, 4);
    expect(gpu.last).toBeCloseTo(cpu.last, 3);
    expect(values).toEqual([1, NaN, -8]);
    expect(counted.value).toBe(600);
    expect(counted.peak).toBeLessThan(64 * 2 ** 20);
    expect(lost).toMatch(/device was lost/);
    expect(renewed).toEqual([-1]);
  });
});
