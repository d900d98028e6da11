// What every page gains from JavaScript. Each one works without it.
"use strict";

document.documentElement.classList.add("scripted");

// The server shows times in this zone.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `zone=${encodeURIComponent(zone)}; path=/; max-age=31536000; samesite=lax`;

// A page can be replaced in place, so what it sets up is given a signal that tells when it has gone.
const setUps = [];
let thisPage = new AbortController();

function onEachPage(setUp) {
  setUps.push(setUp);
  setUp(thisPage.signal);
}

// The text of an answer, or null if it was refused or cut off, or if the page has gone meanwhile.
// A redirect is to the login page, which is no answer either.
async function fetchText(url, options) {
  try {
    const response = await fetch(url, { redirect: "error", ...options });
    return response.ok ? await response.text() : null;
  } catch {
    return null;
  }
}

async function fetchJson(url, options) {
  return JSON.parse(await fetchText(url, options));
}

// Posts a form and shows the answer without loading a new document, which takes half as long.
// A `picture` of the page that is expected stands in until the answer is here.
async function submitInPlace(form, button, picture) {
  const body = new FormData(form, button);
  const page = document.body;
  const scrolled = scrollY;
  if (picture) {
    page.replaceWith(picture);
    scrollTo(0, 0);
  }
  let response, next;
  try {
    response = await fetch(form.getAttribute("action"), { method: "POST", body });
    next = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch (error) {
    picture?.replaceWith(page);
    scrollTo(0, scrolled);
    throw error;
  }
  thisPage.abort();
  thisPage = new AbortController();
  history[response.redirected ? "pushState" : "replaceState"](null, "", response.url);
  document.title = next.title;
  document.body.replaceWith(next.body);
  scrollTo(0, 0);
  document.querySelector("h1").tabIndex = -1;
  document.querySelector("h1").focus(); // So that a screen reader says where we are.
  for (const setUp of setUps) setUp(thisPage.signal);
  const here = location.pathname;
  addEventListener("popstate", () => location.pathname === here || location.reload(), { signal: thisPage.signal });
}

// Typed text is kept in the tab until the server says, in a cookie, that it has taken it.
// Fields marked `data-kept` are kept along with their form's text.
function forgetTyped(key) {
  for (const each of Object.keys(sessionStorage)) {
    if (each === key || each.startsWith(`${key} / `)) sessionStorage.removeItem(each);
  }
}

function keepTyped(field, key) {
  const property = field.type === "checkbox" ? "checked" : "value";
  if (key in sessionStorage) field[property] = JSON.parse(sessionStorage.getItem(key));
  field.addEventListener("input", () => sessionStorage.setItem(key, JSON.stringify(field[property])));
}

onEachPage(() => {
  const taken = document.cookie.match(/(?:^|; )taken=([^;]+)/)?.[1].split(".") ?? [];
  for (const key of taken) forgetTyped(`typed ${key}`);
  document.cookie = "taken=; path=/; max-age=0";
  for (const area of document.querySelectorAll("textarea[data-keep]:not([readonly])")) {
    const key = `typed ${area.dataset.keep}`;
    keepTyped(area, key);
    if (area.value) area.closest("details")?.setAttribute("open", "");
    if (area.name !== "body") continue;
    for (const field of area.form.querySelectorAll("[data-kept] :is(input:not([type=hidden]), select, textarea)")) {
      keepTyped(field, `${key} / ${field.name} ${field.type === "checkbox" ? field.value : ""}`);
    }
    area.form.querySelector("[data-discard]")?.addEventListener("click", () => forgetTyped(key));
  }
});

// A key presses the button that names it. A held key repeats, and a repeat presses nothing.
function isCommand(event) {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=file])");
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  return !(isTyping || isModified || event.repeat || event.defaultPrevented || document.querySelector("dialog[open]"));
}

document.addEventListener("keydown", (event) => {
  const button = isCommand(event) && document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!button) return;
  event.preventDefault();
  button.click();
});

// One tool is open at a time. Enter presses its first button, Ctrl+Enter its last, and no other key leaves it.
onEachPage((signal) => {
  const tools = [...document.querySelectorAll("[data-tool]")];
  for (const tool of tools) {
    tool.querySelector("summary").addEventListener("click", (event) => {
      event.preventDefault();
      for (const each of tools) each.open = each === tool && !tool.open;
      if (!tool.open) return;
      tool.querySelector("input:checked, input").focus();
      tool.scrollIntoView({ block: "nearest" });
    });
  }
  const onKey = (event) => {
    const tool = event.target.closest?.("[data-tool][open]");
    if (!tool || event.isComposing) return;
    event.stopPropagation();
    if (event.key === "Escape") {
      tool.open = false;
      event.target.blur();
    } else if (event.key === "Enter" && event.target.matches("input")) {
      event.preventDefault();
      const buttons = [...tool.querySelectorAll("button")];
      if (!event.repeat) buttons.at(event.ctrlKey || event.metaKey ? -1 : 0).click();
    }
  };
  addEventListener("keydown", onKey, { capture: true, signal });
});

onEachPage(() => {
  for (const button of document.querySelectorAll("[data-opens]")) {
    button.hidden = false;
    button.addEventListener("click", () => document.getElementById(button.dataset.opens).showModal());
  }
  for (const button of document.querySelectorAll("[data-copy]")) {
    button.hidden = !navigator.clipboard;
    button.dataset.label = button.textContent;
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).value);
      for (const each of document.querySelectorAll("[data-copy]")) each.textContent = each.dataset.label;
      button.textContent = button.dataset.copied;
    });
  }
  for (const all of document.querySelectorAll("[data-ticks-all]")) {
    all.hidden = false;
    all.addEventListener("change", () => {
      for (const box of all.form.querySelectorAll("[name=_selected_action]")) box.checked = all.checked;
    });
  }
  // On a phone, the reason for a refusal may stand far down the page.
  document.querySelector(".notice.error[role=alert]")?.scrollIntoView({ block: "center" });
  document.querySelector("[data-prints]")?.addEventListener("click", () => print());
});

// The toast counts the hold down. What became of the reply, it learns from the server.
onEachPage((signal) => {
  const toast = document.querySelector(".toast[data-outcome]");
  if (!toast) return;
  const end = Date.now() + 1000 * toast.dataset.seconds;
  const ticking = setInterval(() => {
    const clock = toast.querySelector("[data-countdown]");
    if (clock) clock.textContent = Math.max(0, Math.ceil((end - Date.now()) / 1000));
  }, 250);
  signal.addEventListener("abort", () => clearInterval(ticking));

  async function follow() {
    const news = await fetchJson(toast.dataset.outcome, { signal });
    if (news && news.stage !== toast.dataset.stage) {
      toast.dataset.stage = news.stage;
      toast.querySelector(".outcome").innerHTML = news.html;
    }
    if (!signal.aborted && !news?.isOver && Date.now() < end + 60000) setTimeout(follow, 1500);
  }

  setTimeout(follow, 1500);
});
