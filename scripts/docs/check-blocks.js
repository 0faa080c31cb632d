// Type-checks and runs the code blocks of the README, the manual and the doc comments against dist/, and compares
// what they print with what they state. Usage: node scripts/docs/check-blocks.js [--no-gpu] [files...]
import { fork, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { transformSync } from "esbuild";
import ts from "typescript";
import { blocksOf, instrument, matches } from "./blocks.js";

const { values: flags, positionals } = parseArgs({
  options: { "no-gpu": { type: "boolean" } },
  allowPositionals: true,
});
const TIME_LIMIT = 180_000;
/** Blocks that change what later ones would see get a process each. */
const CHANGES_STATE = /\b(definePrimitive|setThreads|useNative|primitives|register)\b/;
const isRewritten = ({ code }) => /"use cotangent"|gl-matrix/.test(code);

const under = (folder, extension) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(extension))
    .map((name) => join(folder, name));
const everyFile = () => ["README.md", ...under("docs", ".md"), ...under("src", ".ts"), ...under("proptest", ".ts")];

const failures = [];
const fail = ({ file, line }, message, at = line) => failures.push(`${file}:${at}: ${message}`);

/** A project that has this package installed, beside everything that it has installed itself. */
function makeProject() {
  const project = realpathSync(mkdtempSync(join(tmpdir(), "cotangent-blocks-")));
  const link = (target, path) => symlinkSync(resolve(target), join(project, path), "junction");
  mkdirSync(join(project, "node_modules"));
  for (const name of readdirSync("node_modules"))
    if (name[0] !== ".") link(`node_modules/${name}`, `node_modules/${name}`);
  link(".", "node_modules/cotangent");
  link("examples", "examples");
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  return project;
}

function checkTypes(blocks, project) {
  const settings = {
    strict: true,
    target: "es2022",
    module: "nodenext",
    lib: ["es2023", "esnext.disposable", "dom"],
    types: ["node"],
    typeRoots: ["node_modules/@types"],
    allowJs: true,
    noEmit: true,
    skipLibCheck: true,
  };
  const program = ts.createProgram(
    blocks.map(({ source }) => source),
    ts.convertCompilerOptionsFromJson(settings, project).options,
  );
  for (const block of blocks) {
    const file = program.getSourceFile(block.source);
    for (const { start, messageText } of [
      ...program.getSyntacticDiagnostics(file),
      ...program.getSemanticDiagnostics(file),
    ]) {
      const line = block.line + 1 + file.getLineAndCharacterOfPosition(start).line;
      fail(block, ts.flattenDiagnosticMessageText(messageText, "\n"), line);
    }
  }
}

function checkOutput(block, printed) {
  const textOf = (keep) =>
    printed
      .filter(({ call }) => keep(call))
      .map(({ text }) => text)
      .join("\n");
  const compare = (stated, text, line) => {
    if (!matches(stated, text)) fail(block, `states ${stated.trim()}\n  but prints ${text || "nothing"}`, line);
  };
  for (const [i, { stated, line }] of block.calls.entries())
    if (stated !== null)
      compare(
        stated,
        textOf((call) => call === i),
        line,
      );
  // A text block may repeat, or leave out, what comments state.
  if (
    block.stated !== null &&
    !matches(
      block.stated,
      textOf((call) => !block.calls[call]?.stated),
    )
  )
    compare(
      block.stated,
      textOf(() => true),
    );
}

async function runTogether(blocks, project) {
  if (blocks.length === 0) return;
  for (const block of blocks) {
    const { code, calls } = instrument(block);
    Object.assign(block, { calls, module: `${block.source}.mjs` });
    try {
      writeFileSync(block.module, transformSync(code, { loader: "ts", target: "node20" }).code);
    } catch (error) {
      fail(block, error.message);
    }
  }
  const waiting = new Map(blocks.map((block) => [block.module, block]));
  const child = fork(new URL("run-blocks.js", import.meta.url), [...waiting.keys()], {
    cwd: project,
    timeout: TIME_LIMIT,
    ...(blocks.some(isRewritten) && {
      execArgv: ["--import", "cotangent/register"],
      env: { ...process.env, COTANGENT_INCLUDE: "gl-matrix" },
    }),
  });
  child.on("message", ({ path, printed, error }) => {
    if (error === null) checkOutput(waiting.get(path), printed);
    else fail(waiting.get(path), `throws ${error}`);
    waiting.delete(path);
  });
  const [[status, signal]] = await Promise.all([once(child, "exit"), once(child, "disconnect")]);
  const [stuck, ...rest] = waiting.values();
  if (stuck) fail(stuck, `never finishes: its process ended with ${signal ?? status}`);
  else if (status !== 0) fail(blocks.at(-1), `its process, or an earlier block's, ended with ${signal ?? status}`);
  await runTogether(rest, project);
}

function runVitest(blocks, project) {
  if (blocks.length === 0) return;
  const args = [
    resolve("node_modules/vitest/vitest.mjs"),
    "run",
    "--maxWorkers=1",
    "--no-isolate",
    "--testTimeout=60000",
  ];
  const { status, stdout, stderr } = spawnSync(process.execPath, [...args, "--dir", "tests"], {
    cwd: project,
    encoding: "utf8",
  });
  if (status !== 0) failures.push(`A vitest block fails:\n${stdout}${stderr}`);
}

if (!existsSync("dist/types")) throw new Error("There is no dist/types; run npm run build first.");
const found = (positionals.length > 0 ? positionals : everyFile()).flatMap(blocksOf);
const blocks = found.filter(({ mark }) => mark !== "fragment");
const marked = (mark) => blocks.filter((block) => block.mark === mark);
const project = makeProject();
try {
  mkdirSync(join(project, "tests"));
  for (const block of blocks) {
    const name = `${block.file.replace(/\W/g, "-")}-${block.line}`;
    block.source = join(project, `${block.mark === "vitest" ? `tests/${name}.test` : name}.${block.extension}`);
    writeFileSync(block.source, block.code);
  }
  const alone = marked("").filter((block) => CHANGES_STATE.test(block.code) || isRewritten(block));
  // The first process runs while this one checks types.
  const shared = runTogether(
    marked("").filter((block) => !alone.includes(block)),
    project,
  );
  checkTypes(blocks, project);
  await shared;
  for (const block of [...alone, ...(flags["no-gpu"] ? [] : marked("gpu"))]) await runTogether([block], project);
  runVitest(marked("vitest"), project);
} finally {
  rmSync(project, { recursive: true });
}

for (const failure of failures) console.error(failure);
const unrun = flags["no-gpu"] ? `, ${marked("gpu").length} GPU blocks not run` : "";
console.log(
  `${blocks.length} blocks, ${found.length - blocks.length} fragments left out${unrun}: ${failures.length} failures`,
);
process.exitCode = failures.length > 0 ? 1 : 0;
