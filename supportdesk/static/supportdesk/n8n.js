// Keeps the Connect page's checklist and refused calls up to date while the builder works in n8n.
"use strict";

(() => {
  const panel = document.querySelector("[data-status]");
  let shown = "";

  async function refresh() {
    const html = (await fetchText(panel.dataset.status)) ?? shown;
    if (html !== shown && !panel.contains(document.activeElement)) panel.innerHTML = shown = html;
  }

  async function watch() {
    if (!document.hidden) await refresh();
    setTimeout(watch, 3000);
  }

  setTimeout(watch, 3000);
})();
