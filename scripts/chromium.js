import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "chrome.exe"];

/** Starts the headless Chromium that CHROMIUM names, or the first on PATH, with WebGPU on. */
export function launchChromium() {
  const onPath = NAMES.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath)
    throw new Error(`Browser checks need one of ${NAMES.join(", ")} on PATH, or its path in CHROMIUM.`);
  return chromium.launch({ executablePath, args: ["--disable-quic", "--enable-unsafe-webgpu"] });
}
