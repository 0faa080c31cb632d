import mermaid from "mermaid";

mermaid.initialize({ startOnLoad: false, securityLevel: "strict", theme: "neutral", suppressErrorRendering: true });
let count = 0;

/** The SVG markup of a Mermaid diagram. */
export async function renderDiagram(text) {
  return (await mermaid.render(`diagram-${count++}`, text)).svg;
}
