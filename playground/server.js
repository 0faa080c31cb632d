import { once } from "node:events";
import { createServer } from "node:http";
import { extname } from "node:path";

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".csv": "text/csv" };

/** Serves files from a map by name, to this machine alone. Pages are cross-origin isolated, which threads need. */
export async function serve(files, port = 0, headers = {}) {
  const server = createServer((request, response) => {
    const name = request.url.split("?")[0].slice(1) || "index.html";
    response.writeHead(files.has(name) ? 200 : 404, {
      "Content-Type": `${TYPES[extname(name)] ?? "text/plain"}; charset=utf-8`,
      "Cross-Origin-Opener-Policy": "same-origin",
      "Cross-Origin-Embedder-Policy": "require-corp",
      ...headers,
    });
    response.end(files.get(name) ?? "Not found");
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}/`, close: () => server.close().closeAllConnections() };
}
