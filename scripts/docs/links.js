import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

/** The links among a site's pages that lead to no file, or to no anchor in it. */
export function brokenLinks(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".html"));
  const pages = new Map(
    names.map((name) => [fileURLToPath(pathToFileURL(join(folder, name))), readFileSync(join(folder, name), "utf8")]),
  );
  return [...pages].flatMap(([path, html]) =>
    [...html.matchAll(/<(?:a|img|link|script) [^>]*?(?:href|src)="([^"]+)"/g)].flatMap(([, link]) => {
      const url = new URL(link, pathToFileURL(path));
      if (url.protocol !== "file:") return [];
      const target = fileURLToPath(url);
      const anchor = decodeURIComponent(url.hash.slice(1));
      const isFound = anchor && pages.has(target) ? pages.get(target).includes(`id="${anchor}"`) : existsSync(target);
      return isFound ? [] : [`${path} links to ${link}, which does not exist`];
    }),
  );
}
