// In a reply, a slash and a few words offer saved replies. Enter or Tab inserts the one that is marked.
"use strict";

// A slash that begins a line or follows a space, and what has been typed after it.
const SLASH = /(?<=^|\s)\/(?! )([^/\n]{0,60})$/;

function setUpOffers(area, list, signal) {
  let offers = [];
  let marked = 0;
  // The place of a slash that Escape has dismissed.
  let dismissedAt = -1;
  // Settles once the list is up to date.
  let looking = Promise.resolve();

  const typed = () => {
    const found = SLASH.exec(area.value.slice(0, area.selectionStart));
    return found && found.index !== dismissedAt ? found : null;
  };

  function line(tag, className, text) {
    return Object.assign(document.createElement(tag), { className, textContent: text, dir: "auto" });
  }

  function rowFor(offer, number) {
    const row = Object.assign(line("div", "row", ""), { id: `offer-${number}`, role: "option" });
    row.ariaSelected = number === marked;
    row.append(line("b", "", offer.language ? `${offer.title} · ${offer.language}` : offer.title), line("span", "muted", offer.text));
    if (offer.empty.length) row.append(line("span", "flag", `${list.dataset.empty} ${offer.empty.join(", ")}`));
    row.addEventListener("mousedown", (event) => {
      event.preventDefault();
      insert(offer);
    });
    return row;
  }

  function show() {
    list.hidden = !typed();
    list.replaceChildren(...(offers.length ? offers.map(rowFor) : [line("div", "row muted", list.dataset.none)]));
    if (list.hidden || !offers.length) area.removeAttribute("aria-activedescendant");
    else area.setAttribute("aria-activedescendant", `offer-${marked}`);
    if (!list.hidden) list.scrollIntoView({ block: "nearest" });
  }

  async function look() {
    const words = typed()?.[1];
    if (words === undefined) return show();
    const url = `${area.dataset.offers}?${new URLSearchParams({ q: words })}`;
    const answer = await fetchJson(url, { signal });
    if (!answer || typed()?.[1] !== words) return;
    offers = answer.items;
    marked = 0;
    show();
  }

  // An empty blank is selected, to be typed over. While one is left, the reply can't be approved.
  function insert(offer) {
    const start = typed().index;
    const replacesAll = area.value.trim() === typed()[0].trim();
    area.setRangeText(offer.text, start, area.selectionStart, "end");
    // A saved reply has no signature of its own, and this draft's went with the text that was replaced.
    if (replacesAll) area.setRangeText(area.dataset.signature ?? "", area.selectionEnd, area.value.length, "start");
    const blank = offer.empty.length ? `{${offer.empty[0]}}` : "";
    const at = start + offer.text.indexOf(blank);
    if (blank) area.setSelectionRange(at, at + blank.length);
    area.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function onKey(event) {
    if (event.target !== area || list.hidden || !typed() || event.isComposing || event.ctrlKey || event.metaKey) return;
    const step = { ArrowDown: 1, ArrowUp: offers.length - 1 }[event.key];
    if (event.key === "Escape") dismissedAt = typed().index;
    else if (!offers.length) return;
    else if (step !== undefined) marked = (marked + step) % offers.length;
    else if (event.key === "Enter" || event.key === "Tab") looking.then(() => typed() && offers[marked] && insert(offers[marked]));
    else return;
    event.preventDefault();
    event.stopPropagation();
    show();
  }

  area.addEventListener("input", () => (looking = look()));
  area.addEventListener("blur", () => (list.hidden = true));
  addEventListener("keydown", onKey, { capture: true, signal });
}

onEachPage((signal) => {
  const area = document.querySelector("textarea[data-offers]");
  if (area) setUpOffers(area, document.getElementById("offers"), signal);
});
