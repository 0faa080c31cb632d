// The library, and a module exported from it, on hosts that allow less than Node does.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { firstLogOf } from "./browser.js";

const ADVICE = /'wasm-unsafe-eval'.*exportModule/;

export function hostChecks({ root, app, run, tool, bundle, writePage }) {
  function folderWith(name, files) {
    const folder = join(root, name);
    mkdirSync(folder, { recursive: true });
    cpSync("scripts/package-check/hosts", join(app, "hosts"), { recursive: true });
    for (const [file, text] of Object.entries(files)) writeFileSync(join(folder, file), text);
    writePage(folder);
    return folder;
  }

  const bundled = (name, folder, as) => bundle({ entryPoints: [`hosts/${name}`], outfile: join(folder, as) });

  /** What `expression` gives in a request handler. `workerd test` opens no port. */
  function inWorkerd(folder, imports, expression, modules) {
    const handler = `fetch: () => new Response(${expression})`;
    const test =
      'async test(_, env) { console.log("answer:" + (await (await env.self.fetch("http://self/")).text())); }';
    writeFileSync(join(folder, "worker.js"), `${imports}; export default { ${handler}, ${test} };`);
    const embedded = ["worker.js", ...modules].map(
      (name) => `(name = "${name}", ${name.endsWith(".wasm") ? "wasm" : "esModule"} = embed "${name}")`,
    );
    writeFileSync(
      join(folder, "config.capnp"),
      `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (services = [(name = "main", worker = (
        modules = [${embedded}], compatibilityDate = "2026-01-01", bindings = [(name = "self", service = "main")]))]);`,
    );
    return run(tool("workerd"), ["test", "config.capnp"], folder).match(/answer:(.*)/)[1];
  }

  return {
    async exported() {
      const read = 'await (await fetch("model.wasm")).arrayBuffer()';
      const folder = folderWith("exported", {
        "package.json": '{ "type": "module" }',
        "node.js":
          'import { readFileSync } from "node:fs"; import { call } from "./call.js"; console.log(call(readFileSync("model.wasm")));',
        "program.js": `import { call } from "./call.js"; try { console.log(call(${read})); } catch (error) { console.log(error.message); }`,
      });
      const expected = JSON.parse(run(process.execPath, ["hosts/export.js", folder]));
      const imports = 'import { call } from "./call.js"; import module from "./model.wasm"';
      for (const answer of [
        run(process.execPath, ["node.js"], folder),
        await firstLogOf(folder, "script-src 'self' 'wasm-unsafe-eval'"),
        inWorkerd(folder, imports, "call(module)", ["call.js", "model.js", "model.wasm"]),
      ])
        for (const [i, value] of expected.entries()) assert.ok(Math.abs(JSON.parse(answer)[i] - value) < 1e-5, answer);
      assert.match(
        await firstLogOf(folder, "script-src 'self'"),
        /allow WebAssembly in the page's content security policy/,
      );
      const [js, wasm] = ["js", "wasm"].map((kind) => gzipSync(readFileSync(join(folder, `model.${kind}`))).length);
      return `${js} and ${wasm} bytes gzipped, on Node, Chromium and workerd`;
    },
    async "content-policy"() {
      const folder = folderWith("policy", { "program.js": 'import { sum } from "./sum.js"; console.log(sum());' });
      bundled("sum.js", folder, "sum.js");
      const compiling = "script-src 'self' 'wasm-unsafe-eval'";
      assert.match(await firstLogOf(folder, "script-src 'self'"), ADVICE);
      assert.equal(await firstLogOf(folder, compiling), "1 1 true");
      assert.equal(await firstLogOf(folder, `${compiling}; worker-src blob:`), "2 2 true");
      assert.equal(
        await firstLogOf(folder, `${compiling}; worker-src blob:; require-trusted-types-for 'script'`),
        "1 1 true",
      );
      assert.equal(await firstLogOf(folder, "worker-src 'none'", "Content-Security-Policy-Report-Only"), "2 2 true");
      assert.match(inWorkerd(folder, 'import { sum } from "./sum.js"', "sum()", ["sum.js"]), ADVICE);
    },
    async "large-module"() {
      const folder = folderWith("large", {});
      bundled("unrolled.js", folder, "program.js");
      const { agrees, largest } = JSON.parse(await firstLogOf(folder));
      assert.ok(largest > 8 * 2 ** 20, `the program has only ${largest} bytes of code, and so tests nothing`);
      assert.ok(agrees);
    },
  };
}
