// The review screen: keys, live warnings, and news of the ticket. It builds on pages.js.
"use strict";

const WATCH_EVERY = 2000;
const IDLE_AFTER = 120000;
// After a decision, the next draft can't be decided until it has been on screen this long.
const READING_PAUSE = 700;
const REPLY_FIELD = /^(body|recipient|cc|addCc|subject|format|uploaded|removeFile|newAction|removeAction|argument-.*)$/s;

const button = (value) => document.querySelector(`button[value=${value}]`);
const tickBox = () => document.querySelector("[name=acknowledge]");
const seriousKeys = () => document.querySelector("[name=warnings]").value.split(" ");

async function ask(form, url, fields) {
  const body = new URLSearchParams(fields);
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  const response = await fetch(url, { method: "POST", body, redirect: "error" }).catch(() => null);
  return response?.ok ? response.json() : null;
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
  button("approve")?.addEventListener("click", (event) => {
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
  });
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

// Someone who works by keyboard gets the next draft in place. If that fails, the form is posted as usual.
function setUpQuickSubmit(form, guard, signal) {
  let byKey = false;
  document.addEventListener("click", (event) => (byKey = !event.isTrusted), { capture: true, signal });
  form.addEventListener("submit", (event) => {
    if (!byKey) return;
    event.preventDefault();
    if (guard.reasons.has("sending")) return;
    const sending = submitInPlace(form, event.submitter);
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
    if (event.isComposing || document.querySelector("dialog[open]")) return;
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

// The warnings, the envelope and the preview follow the reply as it is edited. A tick stays only while it covers all.
function setUpChecks(form, warnings) {
  const body = form.elements.body;
  const marks = form.querySelector(".marks");
  const typed = () => new URLSearchParams([...new FormData(form)].filter(([name]) => REPLY_FIELD.test(name)));
  let timer;

  async function check() {
    const reply = typed().toString();
    const answer = await ask(form, form.dataset.check, reply);
    if (!answer || typed().toString() !== reply || !form.isConnected) return;
    const ticked = tickBox()?.checked ? seriousKeys() : [];
    const hadFocus = document.activeElement === tickBox();
    marks.innerHTML = answer.marks;
    for (const part of ["warnings", "preview", "addressing", "approvers"]) {
      const box = document.getElementById(part);
      if (box) box.innerHTML = answer[part];
    }
    for (const [key, summary] of Object.entries(answer.summaries)) {
      const card = form.querySelector(`[data-action="${key}"] [data-summary]`);
      if (card) card.innerHTML = summary;
    }
    if (tickBox()) tickBox().checked = seriousKeys().every((key) => ticked.includes(key));
    warnings.watch();
    if (hadFocus) tickBox()?.focus();
  }

  function edited() {
    marks.textContent = body.value;
    document.getElementById("length").textContent = [...body.value].length;
    document.getElementById("edited").hidden = false;
    clearTimeout(timer);
    timer = setTimeout(check, 250);
  }

  // What was typed may have been put back after a reload.
  const isChanged = (field) => {
    if (field.type === "checkbox") return field.checked !== field.defaultChecked;
    return field.options ? !field.selectedOptions[0]?.defaultSelected : field.value !== field.defaultValue;
  };
  form.addEventListener("input", (event) => REPLY_FIELD.test(event.target.name) && edited());
  if ([...form.elements].some((field) => REPLY_FIELD.test(field.name) && isChanged(field))) edited();
}

// Files that have been chosen add up, and each is named. One that is too large stops the approval until it is removed.
function setUpFiles(input, guard) {
  let files = [];

  function rowFor(file, isTooLarge) {
    const row = document.createElement("span");
    const remove = document.createElement("button");
    row.textContent = isTooLarge ? `${file.name} ${input.dataset.tooLarge} ` : `${file.name} `;
    row.classList.toggle("flag", isTooLarge);
    Object.assign(remove, { type: "button", className: "small", textContent: input.dataset.remove });
    remove.addEventListener("click", () => choose(files.filter((each) => each !== file)));
    row.append(remove);
    return row;
  }

  function choose(chosen) {
    files = chosen;
    const fitting = new DataTransfer();
    let room = Number(input.dataset.limit);
    const rows = files.map((file) => {
      const fits = file.size <= room;
      if (fits) fitting.items.add(file);
      if (fits) room -= file.size;
      return rowFor(file, !fits);
    });
    input.files = fitting.files;
    document.getElementById("chosen").replaceChildren(...rows);
    guard.set("too large", fitting.files.length < files.length);
    if (files.length) document.getElementById("edited").hidden = false;
  }

  input.addEventListener("change", () => choose([...new Set([...files, ...input.files])]));
  choose([...input.files]);
}

// News of the ticket. Asking also keeps the claim, for as long as the reviewer is at work.
function setUpWatch(form, guard, signal) {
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
    const news = !document.hidden && (await ask(form, form.dataset.watch, { active, ...seen }));
    if (news && news.html !== shown && !guard.reasons.has("sending")) {
      box.innerHTML = shown = news.html;
      if (document.activeElement !== form.elements.body) box.scrollIntoView({ block: "nearest" });
      form.elements.currentVersion.value = news.ticketVersion;
      guard.set("stale", news.stale);
      if (news.isNews) guard.pause();
    }
    setTimeout(watch, WATCH_EVERY);
  }

  setTimeout(watch, 500);
}

onEachPage((signal) => {
  const form = document.getElementById("review");
  if (!form) return;
  const guard = new Guard();
  setUpDecisions(form, guard, signal);
  setUpQuickSubmit(form, guard, signal);
  const warnings = new ReadWarnings();
  warnings.watch();
  signal.addEventListener("abort", () => warnings.observer.disconnect());
  setUpKeys(form, warnings, signal);
  setUpChecks(form, warnings);
  if (form.elements.attach) setUpFiles(form.elements.attach, guard);
  if (form.dataset.watch) setUpWatch(form, guard, signal);
});
