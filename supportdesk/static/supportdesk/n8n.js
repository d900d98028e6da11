// Keeps the Connect page's checklist and refused calls up to date while the builder works in n8n.
"use strict";

(() => {
  const panel = document.querySelector("[data-status]");
  let shown = "";

  async function refresh() {
    // A redirect is to the login page, which doesn't belong in the panel.
    const answer = await fetch(panel.dataset.status, { redirect: "error" });
    const html = answer.ok ? await answer.text() : shown;
    if (html !== shown && !panel.contains(document.activeElement)) panel.innerHTML = shown = html;
  }

  async function watch() {
    if (!document.hidden) await refresh().catch(() => {});
    setTimeout(watch, 3000);
  }

  setTimeout(watch, 3000);
})();
