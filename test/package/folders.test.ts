import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";

const table = readFileSync("docs/architecture.md", "utf8").match(/^\| `src\/.*?\|/gm);
const order = table.flatMap((cell) => [...cell.matchAll(/src\/(\w+)/g)].map(([, folder]) => folder));
const folderOf = (file) => file.split(sep)[0];

test("the manual lists every folder of the source", () => {
  expect(order.toSorted()).toEqual(readdirSync("src").sort());
});

test("a folder imports only from those before it", () => {
  const upward = readdirSync("src", { recursive: true })
    .filter((file) => file.endsWith(".ts"))
    .flatMap((file) =>
      [...readFileSync(join("src", file), "utf8").matchAll(/(?:from|import) "(\.[^"]+)"/g)]
        .map(([, path]) => join(dirname(file), path))
        .filter((target) => order.indexOf(folderOf(target)) > order.indexOf(folderOf(file)))
        .map((target) => `${file} imports ${target}`),
    );
  expect(upward).toEqual([]);
});
