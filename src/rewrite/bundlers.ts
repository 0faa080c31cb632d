/** The rewriter as a step of a bundler. */

import { createRequire } from "node:module";
import type * as unplugin from "unplugin";
import { peers, rewriterFor, SCRIPT, TOOLS } from "./host.js";

const ENTRY = "cotangent/plugin";
const LIBRARY = "cotangent";

/** Vite and webpack add queries to paths, and Rollup begins made-up ones with a null. */
const pathOf = (id: string): string => (id.startsWith("\0") ? "" : id.replace(/\?.*/s, ""));

function findsLibrary(path: string): boolean {
  try {
    return Boolean(createRequire(path).resolve(`${LIBRARY}/package.json`));
  } catch {
    return false;
  }
}

interface Resolver {
  resolve(specifier: string, importer: undefined, options: object): Promise<{ id: string } | null>;
}

interface WebpackRequest {
  readonly request: string;
  readonly contextInfo: { readonly issuer: string };
  context: string;
}

interface Hook<Argument> {
  tap(name: string, listener: (argument: Argument) => void): void;
}

export function bundlerPlugins(include: RegExp | undefined): unplugin.UnpluginInstance<void, false> {
  const [{ createUnplugin }] = peers(ENTRY, "unplugin", ...TOOLS) as [typeof unplugin];
  const rewrite = rewriterFor(ENTRY, include);

  function transform(text: string, id: string): { code: string; map: unplugin.SourceMapCompact } | null {
    const result = rewrite(text, pathOf(id));
    return result && { code: result.code, map: JSON.parse(result.map) };
  }

  // A rewritten package does not depend on the library. If it is linked from elsewhere, it gets the project's.
  const isStranded = (specifier: string, importer = ""): boolean =>
    specifier === LIBRARY && SCRIPT.test(pathOf(importer)) && !findsLibrary(pathOf(importer));

  function resolveId(this: Resolver, specifier: string, importer: string | undefined, options: object): unknown {
    return isStranded(specifier, importer) ? this.resolve(specifier, undefined, options) : null;
  }

  return createUnplugin<void, false>(() => ({
    name: LIBRARY,
    enforce: "pre",
    transformInclude: (id) => SCRIPT.test(pathOf(id)),
    transform,
    rollup: { transform: { order: "pre", handler: transform }, resolveId },
    vite: { resolveId: resolveId as never },
    esbuild: {
      setup: ({ onResolve, resolve, initialOptions }) =>
        onResolve({ filter: /^cotangent$/ }, ({ path, importer, kind }) =>
          isStranded(path, importer)
            ? resolve(path, { kind, resolveDir: initialOptions.absWorkingDir ?? process.cwd() })
            : undefined,
        ),
    },
    webpack: ({
      hooks,
      context,
    }: {
      hooks: { normalModuleFactory: Hook<{ hooks: { beforeResolve: Hook<WebpackRequest> } }> };
      context: string;
    }) =>
      hooks.normalModuleFactory.tap(LIBRARY, (factory) =>
        factory.hooks.beforeResolve.tap(LIBRARY, (data) => {
          if (isStranded(data.request, data.contextInfo.issuer)) data.context = context;
        }),
      ),
  }));
}
