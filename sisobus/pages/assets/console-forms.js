// Running the console's forms, and keeping what is typed into them.
const TOAST_MILLISECONDS = 4000;
const FORMS = "form[data-done]";
// Two installations may be under two prefixes of one origin.
const PROOF = `sisobus-proof ${location.pathname}`;

if (location.hash.startsWith("#proof=")) {
  localStorage.setItem(PROOF, location.hash.slice("#proof=".length));
  history.replaceState(null, "", location.pathname + location.search);
}

let toastTimer;
function toast(text, isRefusal) {
  clearTimeout(toastTimer);
  byId("toast").hidden = false;
  byId("toast").classList.toggle("refused", isRefusal);
  byId("toast").firstElementChild.textContent = text;
  if (!isRefusal) toastTimer = setTimeout(() => (byId("toast").hidden = true), TOAST_MILLISECONDS);
}

// By value, since a login spells the address anew. Every page of a thread is one place.
const PLACE = ["team", "view", "id"].map((name) => new URLSearchParams(location.search).get(name));
// A form's `id`, `name` and `action` properties may be its fields.
const shelfOf = (form) => `sisobus-draft ${location.pathname} ${PLACE} ${form.getAttribute("id")}`;
const typedIn = (form) => [...form.querySelectorAll("textarea, select, input:not([type=hidden])")];
const draftOf = (form) => typedIn(form).map((field) => (field.type === "checkbox" ? field.checked : field.value));

function fill(form, draft) {
  typedIn(form).forEach((field, index) => (field[field.type === "checkbox" ? "checked" : "value"] = draft[index] ?? ""));
}

function shelve(form, unanswered) {
  // A button that comes back later, as Park does, is a new request.
  if (!draftOf(form).some(Boolean)) return sessionStorage.removeItem(shelfOf(form));
  try {
    sessionStorage.setItem(shelfOf(form), JSON.stringify({ draft: draftOf(form), unanswered }));
  } catch {
    // It is too large for the browser's storage. The form still has it.
  }
}

const unanswered = new WeakMap();
const known = new WeakSet();
function restoreDrafts() {
  for (const form of document.querySelectorAll(FORMS)) {
    const kept = !known.has(form) && JSON.parse(sessionStorage.getItem(shelfOf(form)));
    known.add(form);
    if (!kept) continue;
    fill(form, kept.draft);
    if (kept.unanswered) unanswered.set(form, kept.unanswered);
  }
}

// Until the hub has answered, the same words go again as the same request, so nothing is done twice.
function requestOf(form) {
  const draft = JSON.stringify(draftOf(form));
  if (unanswered.get(form)?.draft !== draft) {
    const key = `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
    unanswered.set(form, { draft, fields: { ...Object.fromEntries(new FormData(form)), key } });
    shelve(form, unanswered.get(form));
  }
  return unanswered.get(form);
}

async function post(form, fields) {
  const again = "It may or may not have been done. Trying again is safe.";
  try {
    const response = await fetch(form.getAttribute("action"), {
      method: "POST",
      headers: { "Content-Type": "application/json", "Sisobus-Proof": localStorage.getItem(PROOF) ?? "" },
      body: JSON.stringify(fields),
    });
    const result = await response.json();
    if (response.ok) return { result, isSettled: true };
    const isSettled = response.status < 500;
    return { problem: isSettled ? result.error.message : `${result.error.message} ${again}`, isSettled };
  } catch {
    return { problem: `The hub did not answer. ${again}`, isSettled: false };
  }
}

function succeed(form, result, sent) {
  // What was typed while it was on its way is the next draft.
  if (sent === JSON.stringify(draftOf(form))) {
    form.reset();
    sessionStorage.removeItem(shelfOf(form));
  }
  form.closest("dialog")?.close();
  const secrets = result?.redacted ? ` ${result.redacted} of its words looked secret, and were replaced.` : "";
  const done = result?.landing ? "Its gate is still running. It lands if that passes." : form.dataset.done + secrets;
  if (!form.dataset.then) return toast(done, false), refresh();
  sessionStorage.setItem("sisobus-done", done);
  location.assign(form.dataset.then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(result[name])));
}

async function run(form) {
  if (form.hasAttribute("aria-busy")) return;
  const refusal = form.querySelector(".refusal");
  if (refusal) refusal.hidden = true;
  form.setAttribute("aria-busy", "true");
  const { draft, fields } = requestOf(form);
  const { result, problem, isSettled } = await post(form, fields);
  form.removeAttribute("aria-busy");
  if (isSettled) {
    unanswered.delete(form);
    shelve(form);
  }
  if (!problem) succeed(form, result, draft);
  else if (refusal && form.isConnected && form.closest("dialog")?.open !== false) {
    Object.assign(refusal, { hidden: false, textContent: problem });
    refusal.nextElementSibling.scrollIntoView({ block: "nearest" });
  } else toast(problem, true);
}

addEventListener("submit", (event) => {
  if (!event.target.matches(FORMS)) return;
  event.preventDefault();
  run(event.target);
});
// A reply's recipient follows the conversation only until the reply is begun.
addEventListener("input", ({ target }) => {
  if (!target.form?.matches(FORMS)) return;
  for (const field of typedIn(target.form)) {
    if (field !== target && field.type === "text") field.value = `${field.value}`;
  }
  shelve(target.form, unanswered.get(target.form));
});
addEventListener("click", (event) => {
  const { target } = event;
  // By a double click's second half another button may be in that place: the next row's, or Resume for Park.
  if (event.detail > 1 && target.matches("button")) return event.preventDefault();
  if (target.dataset.opens) byId(target.dataset.opens).showModal();
  if (target.matches("[data-closes]")) target.closest("dialog").close();
  if (target.matches("#toast button")) byId("toast").hidden = true;
});
addEventListener("keydown", (event) => {
  const { key, target } = event;
  // An Enter that is held down would open a dialog and confirm it.
  if (key === "Enter" && event.repeat && !target.matches("textarea")) return event.preventDefault();
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) target.form.requestSubmit();
  else if (key === "/" && !target.matches("textarea, select, input, dialog *") && byId("words")) byId("words").focus();
  else return;
  event.preventDefault();
});

restoreDrafts();
if (sessionStorage.getItem("sisobus-done")) toast(sessionStorage.getItem("sisobus-done"), false);
sessionStorage.removeItem("sisobus-done");
