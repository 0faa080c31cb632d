/** Random JavaScript, as text. */

import fc from "fast-check";

const oneOf = (words) => fc.constantFrom(...words.trim().split(/\s+/));

/** Each `<kind>` in a pattern is filled from `parts`. */
const filled = (patterns, parts) =>
  fc.oneof(
    ...patterns.map((pattern) => {
      const pieces = pattern.split(/<([a-z]+)>/);
      return fc
        .tuple(...pieces.map((piece, i) => (i % 2 ? parts(piece) : fc.constant(piece))))
        .map((all) => all.join(""));
    }),
  );

const grammar = (rules, words) =>
  fc.letrec((tie) => {
    const parts = (kind) => (words[kind] ? oneOf(words[kind]) : tie(kind));
    return Object.fromEntries(
      Object.entries(rules).map(([kind, [maxDepth, leaves, branches]]) => [
        kind,
        branches
          ? fc.oneof({ maxDepth, depthIdentifier: kind }, filled(leaves, parts), {
              weight: 4,
              arbitrary: filled(branches, parts),
            })
          : filled(leaves, parts),
      ]),
    );
  });

const anything = grammar(
  {
    target: [
      0,
      [
        "<v>",
        "<v>",
        "o.p",
        "o[<key>]",
        "list[<key>]",
        "floats[<key>]",
        "bytes[<key>]",
        "note(o).q",
        "list[i++]",
        "list[note(<e>)]",
        "frozen.p",
      ],
    ],
    e: [
      3,
      ["<v>", "<v>", "<literal>", "<literal>"],
      [
        "(<e> <binary> <e>)",
        "(<e> <binary> <e>)",
        "(<v> <chain> <e> <chain> <e> <chain> <v>)",
        "((<e>) ** <e>)",
        "(<unary> <e>)",
        "(<e> <logical> <e>)",
        "(<e> || 0)",
        "(<e> ? <e> : <e>)",
        "(<target> <assign> <e>)",
        "(<target><step>)",
        "(<step><target>)",
        "<target>",
        "(<e>).length",
        "(<e>)[<e>]",
        "(<e>)?.[<e>].length",
        "(<e>)?.p",
        "o.method?.(<e>)",
        "o.none?.(<e>).p",
        "(o?.method)(<e>)",
        "o[note('method')](<e>, ...list)",
        "(delete o[<key>])",
        "(delete (<e>)?.p)",
        "note(<e>)",
        "(<e>)(<e>)",
        "Math.<math>(<e>, <e>)",
        "Math.max(...list, <e>)",
        "abs(<e>)",
        "<builtin>(<e>)",
        "list.map(Math.abs)",
        "[<e>, <e>, 3].sort()",
        "[<e>, <e>].sort((x, y) => y - x)",
        "list.<search>(<e>)",
        "list.filter((x) => x > <e>)",
        "floats.map((x) => x + <e>)",
        "new Float32Array([<e>])",
        "new Box(<e>).twice",
        "`a$\x7b<e>}b$\x7b<e>}`",
        "o.method`a$\x7b<e>}`",
        "([<target>, <target> = <e>] = [<e>, <e>])",
        "({ p: <target>, a } = o)",
        "({ a, [<e>]: <e>, ...list })",
        "((x = <e>, [y] = list) => x + y)(<e>)",
        "(<v> = function () {}).name",
        "(o[<key>] = () => 1).name",
        "(<e>, <e>)",
        "(<key> in o)",
        "(typeof missing)",
        "[...(function* () { yield <e>; })()]",
      ],
    ],
    s: [
      2,
      ["<target> <assign> <e>;", "note(<e>);", "note(<e>);", "<v>++\n;", "var d = <e>;"],
      [
        "if (<e>) { <s> } else { <s> }",
        "if (<e>) { <s> return <e>; }",
        "{ <s> <s> }",
        "{ let a = <literal>; <s> note(a); }",
        "for (let n = 0; n < 3; n++) { if (<e>) <jump>; <s> }",
        "out: for (const n of [1, 2]) { do { if (<e>) continue out; <s> } while (0); }".replaceAll("out", "$L"),
        "for (<v> of [<e>, <e>]) { <s> }",
        "for (var k in o) { note(k); }",
        "switch (<e>) { case <e>: <s> case 1: <s> break; default: <s> }",
        "try { <s> throw <e>; } catch (error) { note(error instanceof Error ? error.name : error); }",
        "try { if (<e>) return <e>; } finally { note(<v>); }",
        "[1, 2].forEach((n) => { if (<e>) return; <s> });",
      ],
    ],
  },
  {
    v: "a b c",
    literal: `0 (-0) 1 2 (-1.5) 0.5 33 NaN Infinity "" "2" "x" true false null undefined 2n 0n [] [1] o counted`,
    key: `0 1 2 7 "p" "1" a counted`,
    binary: "+ + - * / % < <= > >= === !== == != & | ^ << >> >>>",
    chain: "+ - * /",
    unary: "- + ~ ! typeof void",
    logical: "&& || ??",
    assign: "= = += -= *= %= **= |= >>>= &&= ||= ??=",
    step: "++ --",
    math: "round sign max min pow hypot atan2 clz32 imul fround",
    builtin: "Number String Boolean isNaN Number.isFinite Number.isInteger parseFloat parseInt JSON.stringify",
    search: "indexOf includes",
    jump: "break continue",
  },
);

/** Labels may not be nested under one name. */
function labelled(text) {
  const open = [];
  let count = 0;
  return text.replace(/\$L(:?)/g, (_, colon) => (colon ? `l${open[open.push(++count) - 1]}:` : `l${open.pop()}`));
}

/** A function of three values of any kind, and `note`, which it tells of each getter, setter and conversion. */
export const anyProgram = fc.tuple(fc.boolean(), fc.array(anything.s, { minLength: 1, maxLength: 4 }), anything.e).map(
  ([isStrict, statements, result]) => `function (a, b, c, note) {
  ${isStrict ? '"use strict";' : ""}
  let i = 0;
  const { abs } = Math, list = [3, 1], floats = new Float64Array(2), bytes = new Uint8Array(2), frozen = Object.freeze({ p: 1 });
  const counted = { valueOf: () => note(2), toString: () => note("1") };
  const o = { get p() { return note(4); }, set p(x) { note(x); }, q: 1, method(x) { note(this === o); return x; } };
  class Box { #x; constructor(x) { this.#x = x; } get twice() { return this.#x + this.#x; } }
  ${labelled(statements.map((each) => `try { ${each} } catch (error) { note(error.name); }`).join("\n"))}
  return [a, b, c, i, list, floats, bytes, o.q, ${result}];
}`,
);

const smooth = grammar(
  {
    test: [1, ["<e> <compare> <e>"], ["(<test> && <test>)", "(<test> || <test>)", "!(<test>)"]],
    e: [
      2,
      ["<v>", "<v>", "<v>", "<number>", "kept"],
      [
        "(<e> <binary> <e>)",
        "(<e> <binary> <e>)",
        "(<e> / (2 + <e> ** 2))",
        "(<e> % 0.7)",
        "(-<e>)",
        "(<e> || 0)",
        "Math.<unary>(<e>)",
        "Math.<pair>(<e>, <e>)",
        "(<v> > 0 ? Math.sqrt(Math.abs(<e>) + 1) : <e>)",
        "(a > 0 ? Math.log(a) : <e>)",
        "(<v> <compare> <e> ? [<e>, 1] : [2, <e>]).reduce((x, y) => x * y)",
        "Float64Array.of(<e>, <e>)[1]",
        "clamp(<e>)",
      ],
    ],
    s: [
      2,
      [
        "<v> <assign> <e>;",
        "kept <assign> <e>;",
        "<v>++;",
        "[<v>, <v>] = [<e>, <e>];",
        "bump(<e>);",
        "var t = <e>; <v> += t;",
      ],
      [
        "if (<test>) { <s> } else { <s> }",
        "if (<test>) { <s> }",
        "if (<test>) { <s> return <e>; }",
        "if (<test>) { <s> } else return <e>;",
        "<test> && (<v> = <e>);",
        "{ <s> <s> }",
        "{ let y; if (<test>) y = <e>; else y = <e>; <v> = y; }",
        "for (let n = 0; n < 2; n++) { <s> }",
        "[1, 2].forEach((n) => { if (<test>) return 0; <s> return 1; });",
      ],
    ],
  },
  {
    v: "a b c",
    number: "0.31 1.7 (-0.83) 2.1",
    binary: "+ - *",
    compare: "< <= > >=",
    assign: "= += -= *=",
    unary: "sin cos tanh atan abs round floor asinh",
    pair: "max min",
  },
);

/** A piecewise smooth function of three numbers, whose branches can all become selects. */
export const numericProgram = fc.tuple(fc.array(smooth.s, { minLength: 1, maxLength: 4 }), smooth.e).map(
  ([statements, result]) => `function (a, b, c) {
  let kept = 0.4;
  const clamp = (x) => { if (x < -1) return -1; if (x > 1) return 1; return x; };
  const bump = (x) => { if (x < 0) return; kept += x; };
  ${statements.join("\n")}
  return ${result} + a * b - c + kept;
}`,
);
