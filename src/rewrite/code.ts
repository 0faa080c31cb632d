/** Generated code, as pieces that remember where in the source they came from. */

import type * as mapping from "@jridgewell/gen-mapping";

/** A stretch of the source. An empty one only says where the text after it belongs. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

export type Code = string | Span | readonly Code[];

export const js = (text: TemplateStringsArray, ...parts: Code[]): Code =>
  text.flatMap((each, i) => [each, parts[i] ?? ""]);

export const joined = (parts: readonly Code[], separator = ", "): Code =>
  parts.map((part, i) => (i > 0 ? [separator, part] : part));

/** All generated expressions are in parentheses, so that neither precedence nor a keyword before them matters. */
export const sequence = (...parts: Code[]): Code => ["(", joined(parts), ")"];

export class Lines {
  private readonly starts = [0];

  constructor(readonly source: string) {
    for (const { 0: end, index } of source.matchAll(LINE_END)) this.starts.push(index + end.length);
  }

  /** Lines count from 1 and columns from 0. */
  at(offset: number): { line: number; column: number } {
    let [low, high] = [0, this.starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.starts[middle] <= offset) low = middle;
      else high = middle;
    }
    return { line: low + 1, column: offset - this.starts[low] };
  }
}

const LINE_END = /\r\n?|[\n\u2028\u2029]/g;

const isList = (code: Code): code is readonly Code[] => Array.isArray(code);

export function textOf(code: Code, lines: Lines): string {
  if (isList(code)) return code.map((piece) => textOf(piece, lines)).join("");
  return typeof code === "string" ? code : lines.source.slice(code.from, code.to);
}

export function firstCharacter(code: Code, lines: Lines): string {
  if (!isList(code)) return textOf(code, lines).charAt(0);
  for (const piece of code) {
    const found = firstCharacter(piece, lines);
    if (found) return found;
  }
  return "";
}

export function render(
  code: Code,
  lines: Lines,
  file: string,
  { GenMapping, maybeAddSegment, setSourceContent, toEncodedMap }: typeof mapping,
): { code: string; map: string } {
  const map = new GenMapping();
  setSourceContent(map, file, lines.source);
  let [text, line, lineStart] = ["", 0, 0];
  const link = (offset: number, column: number): void => {
    const origin = lines.at(offset);
    maybeAddSegment(map, line, column, file, origin.line - 1, origin.column);
  };
  for (const pending = [code]; pending.length > 0; ) {
    const piece = pending.pop() as Code;
    if (isList(piece)) {
      for (let i = piece.length - 1; i >= 0; i--) pending.push(piece[i]);
      continue;
    }
    const from = typeof piece === "string" ? null : piece.from;
    const added = textOf(piece, lines);
    if (from !== null) link(from, text.length - lineStart);
    for (const { 0: end, index } of added.matchAll(LINE_END)) {
      [line, lineStart] = [line + 1, text.length + index + end.length];
      if (from !== null) link(from + index + end.length, 0);
    }
    text += added;
  }
  return { code: text, map: JSON.stringify(toEncodedMap(map)) };
}

/** Text as a string literal on one line. */
export const quoted = (text: string): string =>
  JSON.stringify(text).replace(/[\u2028\u2029<]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
