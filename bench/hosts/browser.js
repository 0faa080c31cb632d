import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { ENGINES } from "../engines/catalog.js";
import { describeAdapter } from "./adapter.js";
import { startPageServer } from "./page-server.js";

const BROWSER_NAMES = ["chromium", "chromium-browser", "google-chrome", "chrome.exe"];

function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = BROWSER_NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error(`--browser needs one of ${BROWSER_NAMES.join(", ")} on PATH.`);
  return found;
}

/** @type {(options: { verbose: boolean, device: string }) => Promise<import("./node.js").Host>} */
export async function openHost({ verbose, device }) {
  const executablePath = findChromium();
  const args = ["--disable-quic", ...(device === "webgpu" ? ["--enable-unsafe-webgpu", "--enable-gpu"] : [])];
  const server = await startPageServer();

  /**
   * A new browser each time, so that no job inherits another's heap, workers or compiled code.
   * @type {<T>(use: (page: import("playwright-core").Page) => Promise<T>, signal?: AbortSignal) => Promise<T>}
   */
  async function inFreshPage(use, signal) {
    const browser = await chromium.launch({ executablePath, args });
    signal?.addEventListener("abort", () => browser.close());
    try {
      signal?.throwIfAborted();
      const page = await browser.newPage();
      if (verbose) page.on("console", (message) => console.error(message.text())).on("pageerror", console.error);
      await page.goto(server.url);
      if (!(await page.evaluate(() => crossOriginIsolated))) throw new Error("The page is not cross-origin isolated.");
      return await use(page);
    } finally {
      await browser.close();
    }
  }

  return {
    runtime: `Chromium ${await inFreshPage(async (page) => page.context().browser().version())}`,
    adapter: () => inFreshPage((page) => page.evaluate(describeAdapter)),
    async run(job, signal) {
      const path = await server.bundle(ENGINES[job.engine].folder);
      /** @param {{ job: typeof job, path: string }} request */
      const inPage = async ({ job, path }) => {
        const { measure, prepare, failure } = await import(path);
        return measure(job, prepare).catch(failure);
      };
      return inFreshPage((page) => page.evaluate(inPage, { job, path }), signal);
    },
  };
}
