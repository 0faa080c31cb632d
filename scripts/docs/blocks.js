// Finds the code blocks of Markdown pages and doc comments, and what each is said to print.
import { readFileSync } from "node:fs";
import ts from "typescript";

const FENCE = /^( *)```(\w*) *(.*)\n([\s\S]*?)^\1``` *$/gm;
const LANGUAGES = { ts: "ts", typescript: "ts", js: "js", javascript: "js" };
const MARKS = ["", "gpu", "vitest", "fragment"];

/** The text of a source file's doc comments alone, on its original lines. */
function docComments(source) {
  return source.replace(/\/\*\*[\s\S]*?\*\/|[^\n]/g, (match) =>
    match.length === 1 ? "" : match.slice(3, -2).replace(/^ *\* ?/gm, ""),
  );
}

/** Each block's `line` is that of its opening fence, and `stated` is the text block that follows it, if one does. */
export function blocksOf(file) {
  const source = readFileSync(file, "utf8").replaceAll("\r\n", "\n");
  const text = file.endsWith(".md") ? source : docComments(source);
  const fences = [...text.matchAll(FENCE)];
  return fences.flatMap(({ 0: whole, 2: language, 3: mark, 4: code, index }, i) => {
    if (!Object.hasOwn(LANGUAGES, language)) return [];
    const line = text.slice(0, index).split("\n").length;
    if (!MARKS.includes(mark)) throw new Error(`${file}:${line}: "${mark}" is not one of ${MARKS.slice(1).join(", ")}`);
    const next = fences[i + 1];
    const isOutput = next?.[2] === "text" && text.slice(index + whole.length, next.index).trim() === "";
    return [{ file, line, mark, code, extension: LANGUAGES[language], stated: isOutput ? next[4] : null }];
  });
}

/** Numbers each `console.log` call, so that what it prints can be held against the comment that ends its line. */
export function instrument({ code, line }) {
  const source = ts.createSourceFile("block.ts", code, ts.ScriptTarget.Latest, true);
  const calls = [];
  let [numbered, copied] = ["", 0];
  const visit = (node) => {
    if (ts.isCallExpression(node) && node.expression.getText() === "console.log") {
      numbered += `${code.slice(copied, node.getStart())}console.logAs(${calls.length})`;
      copied = node.expression.end;
      calls.push({
        line: line + 1 + source.getLineAndCharacterOfPosition(node.end).line,
        stated: /^[ ;)}]*\/\/(.*)/.exec(code.slice(node.end))?.[1] ?? null,
      });
    }
    ts.forEachChild(node, visit);
  };
  visit(source);
  return { code: numbered + code.slice(copied), calls };
}

/** White space does not count, and `...` in the stated text stands for anything. */
export function matches(stated, printed) {
  const squeeze = (text) => text.replace(/\s/g, "");
  const parts = squeeze(stated).split(/\.\.\.|…/);
  return new RegExp(`^${parts.map((part) => part.replace(/\W/g, "\\$&")).join(".*")}$`).test(squeeze(printed));
}
