// The number of waiting drafts in the tab's title, and a notification for someone who has asked for one.
"use strict";

const WAITING_EVERY = 20000;
const { url: WAITING_URL, queue: QUEUE_URL } = document.currentScript.dataset;
// Kept in the browser, for each tenant: when the newest draft that this person knows of was made.
const TOLD = `told ${WAITING_URL}`;

const mayNotify = () => window.Notification?.permission === "granted";
const isNotifying = () => mayNotify() && TOLD in localStorage;
const askWhatWaits = () => fetchJson(WAITING_URL);

async function showWhatWaits() {
  const waiting = await askWhatWaits();
  if (!waiting) return;
  document.title = (waiting.count ? `(${waiting.count}) ` : "") + document.title.replace(/^\(\d+\+?\) /, "");
  if (!isNotifying() || waiting.newest <= Number(localStorage.getItem(TOLD))) return;
  localStorage.setItem(TOLD, waiting.newest);
  if (document.hasFocus()) return;
  const notification = new Notification("supportdesk", { body: waiting.text, tag: TOLD, renotify: true });
  notification.addEventListener("click", () => open(QUEUE_URL));
}

setInterval(showWhatWaits, WAITING_EVERY);

onEachPage(() => {
  const box = document.getElementById("notifying");
  if (!box) return;
  box.checked = isNotifying();
  box.addEventListener("change", async () => {
    const isWanted = box.checked;
    if (isWanted) await window.Notification?.requestPermission();
    if (isWanted && mayNotify()) localStorage.setItem(TOLD, (await askWhatWaits())?.newest ?? 0);
    else localStorage.removeItem(TOLD);
    box.checked = isNotifying();
    document.getElementById("not-allowed").hidden = !isWanted || box.checked;
  });
});
