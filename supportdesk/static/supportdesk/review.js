// The review screen's decisions and keys. It builds on pages.js, and sets up review-edits.js and review-news.js.
"use strict";

// After a decision, the next draft can't be decided until it has been on screen this long.
const READING_PAUSE = 700;

const button = (value) => document.querySelector(`button[value=${value}]`);
const tickBox = () => document.querySelector("[name=acknowledge]");
const seriousKeys = () => document.querySelector("[name=warnings]").value.split(" ");

async function ask(form, url, fields) {
  const body = new URLSearchParams(fields);
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  return fetchJson(url, { method: "POST", body });
}

// Turns the deciding buttons off for as long as there is a reason.
class Guard {
  reasons = new Set();
  buttons = document.querySelectorAll("[data-decides]");

  set(reason, holds) {
    this.reasons[holds ? "add" : "delete"](reason);
    for (const each of this.buttons) each.disabled = this.reasons.size > 0;
  }

  pause() {
    this.set("unread", true);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.set("unread", false), READING_PAUSE);
  }
}

// The actions, files and preview that haven't yet been on screen, clear of the bar of buttons. Approving first shows them.
function watchUnseen(form, signal) {
  const unseen = new Set(form.querySelectorAll("[data-must-be-seen]"));
  const onScreen = (entries) => {
    for (const entry of entries) {
      const fillsScreen = entry.intersectionRect.height > innerHeight / 2;
      if (entry.intersectionRatio > 0.95 || fillsScreen) unseen.delete(entry.target);
    }
  };
  const observer = new IntersectionObserver(onScreen, { rootMargin: "0px 0px -70px", threshold: [0.1, 0.3, 0.6, 0.96] });
  for (const card of unseen) observer.observe(card);
  signal.addEventListener("abort", () => observer.disconnect());
  return unseen;
}

// The serious warnings that have been on screen. W first shows any that hasn't.
class ReadWarnings {
  read = new Set();
  observer = new IntersectionObserver(
    (entries) => entries.filter((entry) => entry.intersectionRatio > 0.9).forEach((entry) => this.note(entry.target)),
    { threshold: 0.91 },
  );

  rows = () => [...document.querySelectorAll("[data-warning]")];
  note = (row) => this.read.add(row.dataset.warning);

  watch() {
    this.observer.disconnect();
    for (const row of this.rows()) this.observer.observe(row);
  }

  tick() {
    const unread = this.rows().find((row) => !this.read.has(row.dataset.warning));
    (unread ?? tickBox())?.scrollIntoView({ block: "nearest" });
    if (unread) this.note(unread);
    else tickBox()?.click();
  }
}

function setUpDecisions(form, guard, signal) {
  const rejecting = document.getElementById("rejecting");
  form.noValidate = true;
  if ("followsDecision" in form.dataset) guard.pause();
  // Someone hammering a key isn't reading, so each press during the pause starts it again.
  const hammered = (event) => guard.reasons.has("unread") && /^([aco]|enter)$/i.test(event.key) && guard.pause();
  document.addEventListener("keydown", hammered, { capture: true, signal });

  const stillUnseen = watchUnseen(form, signal);
  const approve = (event) => {
    const tick = tickBox();
    const [unseen] = stillUnseen;
    if (event.detail > 1) event.preventDefault();
    else if (unseen) {
      event.preventDefault();
      unseen.scrollIntoView({ block: "center" });
      stillUnseen.delete(unseen);
      guard.pause();
    } else if (tick && !tick.checked) {
      event.preventDefault();
      askFor(tick, tick.labels[0].dataset.needed);
    }
  };
  for (const each of document.querySelectorAll("[data-approves]")) each.addEventListener("click", approve);
  const reject = (event) => {
    const wasOpen = "open" in rejecting.dataset;
    if (form.elements.reason.value && wasOpen) return;
    event.preventDefault();
    rejecting.dataset.open = "";
    const first = rejecting.querySelector("input");
    first.focus();
    rejecting.scrollIntoView({ block: "nearest" });
    if (wasOpen) askFor(first, button("reject").dataset.needed);
  };
  for (const each of document.querySelectorAll("button[value=reject]")) each.addEventListener("click", reject);
}

function askFor(field, message) {
  field.setCustomValidity(message);
  field.reportValidity();
  setTimeout(() => field.setCustomValidity(""), 2500);
}

// How long the draft has been on the screen, for the figures by reviewer.
function setUpClock(form, signal) {
  const field = form.elements.secondsOnScreen;
  const ticking = setInterval(() => document.hidden || (field.value = Number(field.value) + 1), 1000);
  signal.addEventListener("abort", () => clearInterval(ticking));
}

// Someone who works by keyboard gets the next draft in place. If that fails, the form is posted as usual.
function setUpQuickSubmit(form, guard, ahead, signal) {
  let byKey = false;
  document.addEventListener("click", (event) => (byKey = !event.isTrusted), { capture: true, signal });
  form.addEventListener("submit", (event) => {
    if (!byKey) return;
    event.preventDefault();
    if (guard.reasons.has("sending")) return;
    const movesOn = ["approve", "reject", "skip"].includes(event.submitter?.value);
    const sending = submitInPlace(form, event.submitter, movesOn ? ahead.picture : null);
    guard.set("sending", true);
    sending.catch(() => {
      guard.set("sending", (byKey = false));
      form.requestSubmit(event.submitter);
    });
  });
}

// pages.js has the keys that only press a button.
function commandsFor(form, warnings) {
  const approveThen = (then) => () => {
    if (!button("approve") || button("approve").disabled) return;
    // It holds for this press alone. If that is refused, a later A doesn't close the ticket.
    let isSent = false;
    form.addEventListener("submit", () => (isSent = true), { once: true });
    form.elements.thenOnce.value = then;
    button("approve").click();
    if (!isSent) form.elements.thenOnce.value = "";
  };
  return {
    c: approveThen("close"),
    o: approveThen("keep_open"),
    w: () => warnings.tick(),
    e: () => {
      const body = form.elements.body;
      const signature = body.value.endsWith(body.dataset.signature) ? body.dataset.signature : "";
      const end = body.value.length - signature.length;
      body.focus();
      body.setSelectionRange(end, end);
    },
    t: () => {
      document.getElementById("enveloping")?.setAttribute("open", "");
      document.querySelector("#enveloping :is(input, select)")?.focus();
    },
    f: () => form.elements.attach?.click(),
    n: () => {
      document.getElementById("noting")?.setAttribute("open", "");
      form.elements.teamNote?.focus();
    },
  };
}

function pressedByEnter(event, rejecting) {
  const isModified = event.ctrlKey || event.metaKey;
  if (rejecting?.contains(event.target)) return !event.shiftKey && button("reject");
  return isModified && button({ teamNote: "note", instruction: "redraft" }[event.target.name] ?? "approve");
}

function setUpKeys(form, warnings, signal) {
  const rejecting = document.getElementById("rejecting");
  const commands = commandsFor(form, warnings);
  const onKey = (event) => {
    const key = event.key.toLowerCase();
    if (event.isComposing || !form.isConnected || document.querySelector("dialog[open]")) return;
    if (key === "escape") {
      if (event.target !== form.elements.body) rejecting?.removeAttribute("data-open");
      document.activeElement.blur();
    } else if (key === "enter") {
      const pressed = pressedByEnter(event, rejecting);
      if (pressed || (event.repeat && event.target !== form.elements.body)) event.preventDefault();
      if (pressed && !event.repeat) pressed.click();
    } else if (isCommand(event) && rejecting && "open" in rejecting.dataset) {
      // With the reasons open, a number picks one. A letter starts the note, so that its digits pick nothing.
      const reason = /^\d$/.test(key) && rejecting.querySelectorAll("input")[key - 1];
      if (reason) {
        event.preventDefault();
        reason.checked = true;
      }
      if (/^\S$/u.test(key)) {
        event.stopPropagation();
        form.elements.note.focus();
      }
    } else if (isCommand(event) && Object.hasOwn(commands, key)) {
      event.preventDefault();
      commands[key]();
    }
  };
  document.addEventListener("keydown", onKey, { capture: true, signal });
  // After a click, the select would keep the keys for itself.
  form.elements.then?.addEventListener("change", (event) => event.target.matches(":hover") && event.target.blur());
}

onEachPage((signal) => {
  const form = document.getElementById("review");
  if (!form) return;
  const guard = new Guard();
  setUpDecisions(form, guard, signal);
  const ahead = new Ahead();
  setUpQuickSubmit(form, guard, ahead, signal);
  setUpClock(form, signal);
  const warnings = new ReadWarnings();
  warnings.watch();
  signal.addEventListener("abort", () => warnings.observer.disconnect());
  setUpKeys(form, warnings, signal);
  setUpChecks(form, warnings);
  if (form.elements.attach) setUpFiles(form.elements.attach, guard);
  if (form.dataset.watch) setUpWatch(form, guard, ahead, signal);
});
