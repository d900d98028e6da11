// What the review screen learns while it is open: news of the ticket, and which draft comes next.
"use strict";

const WATCH_EVERY = 2000;
const IDLE_AFTER = 120000;

// A picture of the next draft's page, fetched again whenever the next draft or its ticket changes.
// It is only looked at: the page that can be worked on always comes fresh, with the answer to the decision.
class Ahead {
  url = null;
  picture = null;

  async fetch(url) {
    if (url === this.url) return;
    this.url = url;
    this.picture = null;
    const html = url && (await fetchText(url));
    if (!html || url !== this.url) return;
    const { body } = new DOMParser().parseFromString(html, "text/html");
    for (const each of body.querySelectorAll("button")) each.disabled = true;
    for (const each of body.querySelectorAll("[data-key]")) each.removeAttribute("data-key");
    for (const each of body.querySelectorAll("[data-opens]")) each.hidden = false;
    body.inert = true;
    this.picture = document.adoptNode(body);
  }
}

// News of the ticket. Asking also keeps the claim, for as long as the reviewer is at work.
function setUpWatch(form, guard, ahead, signal) {
  const box = document.getElementById("news");
  let lastActive = Date.now();
  let shown = "";
  for (const kind of ["keydown", "pointermove", "scroll"]) {
    addEventListener(kind, () => (lastActive = Date.now()), { capture: true, signal });
  }

  async function watch() {
    if (signal.aborted) return;
    const active = Date.now() - lastActive < IDLE_AFTER ? "on" : "";
    const seen = { lastEvent: form.dataset.lastEvent, policy: form.elements.policy.value };
    const hasClaim = form.elements.hasClaim.value;
    const news = !document.hidden && (await ask(form, form.dataset.watch, { active, hasClaim, ...seen }));
    if (news) form.elements.hasClaim.value = news.hasClaim ? "on" : "";
    if (!signal.aborted) ahead.fetch(news?.ahead ?? null);
    if (news && news.html !== shown && !guard.reasons.has("sending")) {
      box.innerHTML = shown = news.html;
      if (document.activeElement !== form.elements.body) box.scrollIntoView({ block: "nearest" });
      form.elements.currentVersion.value = news.ticketVersion;
      guard.set("stale", news.stale);
      if (news.isNews) guard.pause();
    }
    setTimeout(watch, WATCH_EVERY);
  }

  setTimeout(watch, 200);
}
