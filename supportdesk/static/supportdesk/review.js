// The review screen: keys, live warnings, and news of the ticket. It builds on pages.js.
"use strict";

const WATCH_EVERY = 2000;
const IDLE_AFTER = 120000;
// After a decision, the next draft can't be decided until it has been on screen this long.
const READING_PAUSE = 700;

const form = document.getElementById("review");
const body = form.elements.body;
const marks = form.querySelector(".marks");
const rejecting = document.getElementById("rejecting");
const approve = document.querySelector("button[value=approve]");
const reject = document.querySelector("button[value=reject]");

const seriousKeys = () => form.querySelector("[name=warnings]").value.split(" ");
const tickBox = () => form.querySelector("[name=acknowledge]");

async function ask(url, fields) {
  const data = new URLSearchParams({ csrfmiddlewaretoken: form.elements.csrfmiddlewaretoken.value, ...fields });
  const response = await fetch(url, { method: "POST", body: data, redirect: "error" }).catch(() => null);
  return response?.ok ? response.json() : null;
}

// Whether a decision may be made

const blocks = new Set();

function block(reason, isBlocked) {
  blocks[isBlocked ? "add" : "delete"](reason);
  for (const button of document.querySelectorAll("[data-decides]")) button.disabled = blocks.size > 0;
}

function pause() {
  block("unread", true);
  clearTimeout(pause.timer);
  pause.timer = setTimeout(() => block("unread", false), READING_PAUSE);
}

if ("followsDecision" in form.dataset) pause();

// Someone hammering a key isn't reading, so each press during the pause starts it again.
document.addEventListener("keydown", (event) => {
  if (blocks.has("unread") && /^([aco]|enter)$/i.test(event.key)) pause();
}, true);

approve?.addEventListener("click", (event) => {
  const tick = tickBox();
  if (event.detail > 1) event.preventDefault();
  else if (tick && !tick.checked) {
    event.preventDefault();
    tick.setCustomValidity(tick.labels[0].dataset.needed);
    tick.reportValidity();
    setTimeout(() => tick.setCustomValidity(""), 2500);
  }
});
form.noValidate = true;

reject?.addEventListener("click", (event) => {
  if (form.elements.reason.value && "open" in rejecting.dataset) return;
  event.preventDefault();
  rejecting.dataset.open = "";
  rejecting.querySelector("input").focus();
  rejecting.scrollIntoView({ block: "nearest" });
});

// After a click, the select would keep the keys for itself.
form.elements.then?.addEventListener("change", (event) => event.target.matches(":hover") && event.target.blur());

// Keys. pages.js has those that only press a button.

function approveThen(then) {
  if (!approve || approve.disabled) return;
  form.elements.then.value = then;
  approve.click();
}

const commands = {
  c: () => approveThen("close"),
  o: () => approveThen("keep_open"),
  e: () => {
    body.focus();
    body.setSelectionRange(body.value.length, body.value.length);
  },
  w: () => tickBox()?.click(),
  n: () => {
    document.getElementById("noting")?.setAttribute("open", "");
    form.elements.teamNote?.focus();
  },
};

function onEnter(event) {
  const isModified = event.ctrlKey || event.metaKey;
  if (rejecting?.contains(event.target)) return event.shiftKey ? null : reject;
  if (event.target.name === "teamNote") return isModified && form.querySelector("button[value=note]");
  return isModified && approve;
}

function whileRejecting(event) {
  const reason = rejecting.querySelectorAll("input")[event.key - 1];
  if (!reason) return;
  event.preventDefault();
  reason.checked = true;
  form.elements.note.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") {
    if (event.target !== body) rejecting?.removeAttribute("data-open");
    document.activeElement.blur();
  } else if (event.key === "Enter") {
    const button = onEnter(event);
    if (button || event.repeat && event.target !== body) event.preventDefault();
    if (button && !event.repeat) button.click();
  } else if (isCommand(event) && rejecting && "open" in rejecting.dataset) {
    // With the reasons open, a stray letter of the note must not approve.
    if (/^[a-z]$/i.test(event.key)) event.preventDefault();
    whileRejecting(event);
  } else if (isCommand(event) && Object.hasOwn(commands, event.key.toLowerCase())) {
    event.preventDefault();
    commands[event.key.toLowerCase()]();
  }
}, true);

// Warnings follow the text as it is edited.

async function check() {
  const text = body.value;
  const answer = await ask(form.dataset.check, { body: text });
  if (!answer || body.value !== text) return;
  const ticked = tickBox()?.checked ? seriousKeys() : [];
  const hadFocus = document.activeElement === tickBox();
  marks.innerHTML = answer.marks;
  document.getElementById("warnings").innerHTML = answer.warnings;
  const tick = tickBox();
  if (tick) tick.checked = seriousKeys().every((key) => ticked.includes(key));
  if (hadFocus) tick?.focus();
}

function edited() {
  marks.textContent = body.value;
  document.getElementById("length").textContent = [...body.value].length;
  document.getElementById("edited").hidden = false;
  clearTimeout(edited.timer);
  edited.timer = setTimeout(check, 250);
}

body.addEventListener("input", edited);
if (body.value !== body.defaultValue) edited();

// News of the ticket. Asking also keeps the claim, for as long as the reviewer is at work.

let lastActive = Date.now();
for (const kind of ["keydown", "pointermove", "scroll"]) addEventListener(kind, () => (lastActive = Date.now()), true);

async function watch() {
  const active = Date.now() - lastActive < IDLE_AFTER ? "on" : "";
  const seen = { lastEvent: form.dataset.lastEvent, policy: form.elements.policy.value };
  const news = !document.hidden && (await ask(form.dataset.watch, { active, ...seen }));
  if (news && news.html !== (watch.shown ?? "")) {
    document.getElementById("news").innerHTML = watch.shown = news.html;
    document.getElementById("news").scrollIntoView({ block: "nearest" });
    form.elements.currentVersion.value = news.ticketVersion;
    block("stale", news.stale);
    if (news.isNews) pause();
  }
  setTimeout(watch, WATCH_EVERY);
}

if (form.dataset.watch) setTimeout(watch, 500);
