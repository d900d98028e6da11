// What every page gains from JavaScript. Each one works without it.
"use strict";

document.documentElement.classList.add("scripted");

// The server shows times in this zone.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `zone=${encodeURIComponent(zone)}; path=/; max-age=31536000; samesite=lax`;

// Typed text is kept in the tab until the server has taken it: a submit, followed by a page that reports no trouble.
const SUBMITTED = "submitted";
if ("settled" in document.body.dataset) sessionStorage.removeItem(sessionStorage.getItem(SUBMITTED));
sessionStorage.removeItem(SUBMITTED);

for (const area of document.querySelectorAll("textarea[data-keep]:not([readonly])")) {
  const key = area.dataset.keep;
  area.value = sessionStorage.getItem(key) ?? area.value;
  area.addEventListener("input", () => sessionStorage.setItem(key, area.value));
  area.form.addEventListener("submit", (event) => {
    const takesText = ["approve", "reject", "keep", "reply"].includes(event.submitter?.value);
    if (takesText && !event.defaultPrevented) sessionStorage.setItem(SUBMITTED, key);
  });
  area.form.querySelector("[data-discard]")?.addEventListener("click", () => sessionStorage.removeItem(key));
}

// A key presses the button that names it. A held key repeats, and a repeat presses nothing.
function isCommand(event) {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  return !(isTyping || isModified || event.repeat || event.defaultPrevented || document.querySelector("dialog[open]"));
}

document.addEventListener("keydown", (event) => {
  const button = isCommand(event) && document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!button) return;
  event.preventDefault();
  button.click();
});

for (const button of document.querySelectorAll("[data-opens]")) {
  button.hidden = false;
  button.addEventListener("click", () => document.getElementById(button.dataset.opens).showModal());
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).value);
    button.textContent = button.dataset.copied;
  });
}

for (const clock of document.querySelectorAll("[data-countdown]")) {
  const end = Date.now() + 1000 * clock.dataset.countdown;
  const ticking = setInterval(() => {
    const left = Math.ceil((end - Date.now()) / 1000);
    if (left > 0) return void (clock.firstElementChild.textContent = left);
    clearInterval(ticking);
    clock.textContent = clock.dataset.over;
    clock.closest("form").querySelector("button")?.remove();
  }, 250);
}

document.querySelector("[data-prints]")?.addEventListener("click", () => print());
