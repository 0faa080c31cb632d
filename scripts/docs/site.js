// Runs in every page of the site, and draws its Mermaid blocks with the playground's bundle.
for (const code of document.querySelectorAll("pre > code.mermaid")) {
  import("../playground/diagram.js").then(async ({ renderDiagram }) => {
    code.parentElement.outerHTML = `<div style="background: white; text-align: center">${await renderDiagram(code.textContent)}</div>`;
  });
}
