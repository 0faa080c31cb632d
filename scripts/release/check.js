// Runs the released commit's tests, examples and type tests on the built package. Run `npm run build` first.
// Usage: node scripts/release/check.js [part of a test file's path ...]
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { EXCLUDED_FILES, EXPECTED_FAILURES, RELEASE, UNRELEASED_CASES } from "./exceptions.js";

const TYPE_TEST = "scripts/package-check/typed.ts";
const project = mkdtempSync(join(tmpdir(), "cotangent-release-"));
const inProject = (...parts) => join(project, ...parts);

/** A project with the release's tests and none of its source, in which the built package is installed. */
function setUp() {
  const paths = ["test", "proptest/suite", "examples", TYPE_TEST];
  execFileSync("git", ["archive", "--output", inProject("release.tar"), RELEASE, ...paths]);
  execFileSync("tar", ["-xf", "release.tar"], { cwd: project });
  writeFileSync(inProject("package.json"), '{ "private": true, "type": "module" }');
  mkdirSync(inProject("node_modules"));
  for (const name of readdirSync("node_modules").filter((entry) => !entry.startsWith(".")))
    symlinkSync(resolve("node_modules", name), inProject("node_modules", name));
  for (const part of ["package.json", "dist"])
    cpSync(part, inProject("node_modules/cotangent", part), { recursive: true });
  const test = {
    include: ["{test,proptest}/**/*.test.ts"],
    exclude: Object.keys(EXCLUDED_FILES),
    testTimeout: 120_000,
    isolate: false,
    maxWorkers: 2,
    execArgv: ["--expose-gc"],
  };
  writeFileSync(inProject("vitest.config.js"), `export default ${JSON.stringify({ test })};`);
}

const run = (tool, args) =>
  spawnSync(process.execPath, [resolve("node_modules", tool), ...args], { cwd: project, encoding: "utf8" });

function typeProblems() {
  return [
    ["-p", "test/package"],
    [TYPE_TEST, "--strict", "--target", "es2022", "--module", "nodenext", "--noEmit"],
  ].flatMap((args) => {
    const { status, stdout } = run("typescript/bin/tsc", args);
    return status === 0 ? [] : [`tsc ${args.join(" ")}\n${stdout}`];
  });
}

function testProblems(filters) {
  const { stderr } = run("vitest/vitest.mjs", ["run", "--reporter=json", "--outputFile=results.json", ...filters]);
  const { testResults, numPassedTests, numPendingTests } = JSON.parse(readFileSync(inProject("results.json"), "utf8"));
  console.log(`${RELEASE}: ${numPassedTests} tests pass in ${testResults.length} files; ${numPendingTests} skipped`);
  if (numPassedTests === 0) return [`no test passed\n${stderr}`];
  return testResults.flatMap(({ name, message, assertionResults }) => {
    const file = relative(project, name);
    if (message) return [`${file}\n${message}`];
    const expected = EXPECTED_FAILURES[file] ?? {};
    const failed = assertionResults.filter(
      ({ status, fullName }) => status === "failed" && !UNRELEASED_CASES[file]?.test(fullName),
    );
    return [
      ...failed
        .filter(({ fullName }) => !Object.hasOwn(expected, fullName))
        .map(({ fullName, failureMessages }) => `${file}: ${fullName}\n${failureMessages[0]}`),
      ...Object.keys(expected)
        .filter((listed) => !failed.some(({ fullName }) => fullName === listed))
        .map((listed) => `${file}: "${listed}" is listed as an exception, but does not fail`),
    ];
  });
}

try {
  setUp();
  const problems = [...typeProblems(), ...testProblems(process.argv.slice(2))];
  for (const problem of problems) console.error(`FAIL ${problem}\n`);
  if (problems.length > 0) process.exitCode = 1;
} finally {
  rmSync(project, { recursive: true });
}
