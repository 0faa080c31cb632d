/** The words of a formula. */

export interface Token {
  readonly kind: "number" | "name" | "symbol" | "value" | "end";
  readonly text: string;
  /** In the formula as errors show it. */
  readonly offset: number;
}

/** How errors show an interpolated value. */
const HOLE = `\${…}`;
const WORD =
  /\s*(?:(?<number>(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)|(?<name>[a-z_]\w*)|(?<symbol>\*\*|[<>]=|[=!]==?|\S))/giuy;
/** How much of a line an error shows on each side. */
const CONTEXT = 60;

export function tokensOf(parts: readonly string[]): Token[] {
  const tokens: Token[] = [];
  let start = 0;
  for (const [i, part] of parts.entries()) {
    for (const { 0: spaced, groups = {}, index } of part.matchAll(WORD)) {
      const [kind, text] = Object.entries(groups).find(([, found]) => found) as [Token["kind"], string];
      tokens.push({ kind, text, offset: start + index + spaced.length - text.length });
    }
    const isLast = i === parts.length - 1;
    tokens.push({ kind: isLast ? "end" : "value", text: isLast ? "" : HOLE, offset: start + part.length });
    start += part.length + HOLE.length;
  }
  return tokens;
}

export function errorAt(parts: readonly string[], { offset }: Token, problem: string): SyntaxError {
  const text = parts.join(HOLE);
  const lines = text.slice(0, offset).split("\n");
  const before = lines[lines.length - 1];
  const place = `${text.includes("\n") ? `line ${lines.length}, ` : ""}column ${before.length + 1}`;
  const [left, right] = [
    before.slice(-CONTEXT).replace(/\s/g, " "),
    text.slice(offset, offset + CONTEXT).split("\n")[0],
  ];
  return new SyntaxError(`formula: at ${place}, ${problem}\n  ${left}${right}\n  ${" ".repeat(left.length)}^`);
}
