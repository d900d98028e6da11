// What follows the reply on the review screen as it is edited: its warnings, its preview and its files.
"use strict";

const REPLY_FIELD = /^(body|recipient|cc|addCc|subject|format|uploaded|removeFile|newAction|removeAction|argument-.*)$/s;

// The warnings, the envelope and the preview follow the reply as it is edited. A tick stays only while it covers all.
function setUpChecks(form, warnings) {
  const body = form.elements.body;
  const marks = form.querySelector(".marks");
  let timer;

  // Files are uploaded only with a decision, so the checks are just told that there are some.
  function typed() {
    const fields = new URLSearchParams([...new FormData(form)].filter(([name]) => REPLY_FIELD.test(name)));
    if (form.elements.attach?.files.length) fields.set("hasChosenFiles", "on");
    return fields;
  }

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
  form.addEventListener("fileschosen", edited);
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
    input.form.dispatchEvent(new Event("fileschosen"));
  }

  input.addEventListener("change", () => choose([...new Set([...files, ...input.files])]));
  if (input.files.length) choose([...input.files]);
}
