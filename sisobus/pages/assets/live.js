// Keeping an open page current, without moving what the reader is looking at.
const POLL_MILLISECONDS = 2000;
const editionIn = (page) => page.querySelector("meta[name=sisobus-team-page]");
const policyOf = (page) => page.querySelector("meta[http-equiv]").content;
const listOf = (row) => row.closest("[data-part], .board > div")?.id;
const controlsIn = (part) => [...(part?.querySelectorAll("a, summary") ?? [])];

// The rows and headings in view, from the top, each with its height on the screen.
function place() {
  const marks = [];
  if (scrollY === 0) return marks;
  const top = document.querySelector("nav").getBoundingClientRect().bottom;
  for (let y = top + 4; y < innerHeight; y += 40) {
    const mark = document.elementFromPoint(innerWidth / 3, y)?.closest("main [id]:not(svg *)");
    if (!mark) continue;
    const isRow = mark.matches("li, .long, .agent");
    marks.push({ id: mark.id, list: listOf(mark), top: mark.getBoundingClientRect().top, isRow });
  }
  return marks.sort((one, other) => other.isRow - one.isRow);
}

function returnTo(marks) {
  // A row that went to another list, as a missed intent does when it is covered, is not followed there.
  const mark = marks.find(({ id, list }) => byId(id) && listOf(byId(id)) === list);
  if (!mark) return;
  // A row may have moved behind a fold.
  for (let fold = byId(mark.id); (fold = fold.parentElement.closest("details")); ) fold.open = true;
  scrollBy(0, byId(mark.id).getBoundingClientRect().top - mark.top);
}

// The ledger comes last, is most of a large page and seldom changes, so it is parsed only when it has.
let lastLedger = "";
function parse(html) {
  const start = html.indexOf('<div id="ledger">');
  const wanted = html.slice(start) === lastLedger ? html.slice(0, start) : html;
  lastLedger = html.slice(start);
  return new DOMParser().parseFromString(wanted, "text/html");
}

function become(next) {
  if (policyOf(next) !== policyOf(document)) return location.reload();
  const marks = place();
  const focused = document.activeElement;
  const holder = focused.parentElement?.closest("[id]");
  const position = controlsIn(holder).indexOf(focused);
  for (const fold of document.querySelectorAll("details[open]")) next.getElementById(fold.id)?.setAttribute("open", "");
  for (const part of next.querySelectorAll("[data-part]")) {
    if (!part.isEqualNode(byId(part.id))) byId(part.id).replaceWith(part);
  }
  document.title = next.title;
  editionIn(document).content = editionIn(next).content;
  if (next.getElementById("ledger")) searchAnew();
  returnTo(marks);
  if (!focused.isConnected) controlsIn(byId(holder.id))[position]?.focus({ preventScroll: true });
}

// Says whether to ask again. A copy that `render` wrote has no hub behind it.
async function poll() {
  const response = await fetch(location.pathname.replace(/.*\//, "./"), {
    cache: "no-store",
    headers: { "If-None-Match": `W/"${editionIn(document).content}"`, Prefer: "wait=0" },
    signal: AbortSignal.timeout(30000),
  });
  const standing = response.headers.get("Sisobus-Page");
  if (response.status === 401) return location.reload();
  if (!standing && response.status < 400) return false;
  byId("served").hidden = false;
  byId("behind").hidden = standing === "current";
  if (response.status === 200) become(parse(await response.text()));
  return true;
}

async function follow() {
  const began = performance.now();
  try {
    // Replacing text would drop what the reader has selected in it.
    const isSelecting = String(getSelection()) && document.hasFocus();
    if (!document.hidden && !isSelecting && !(await poll())) return;
  } catch {
    byId("behind").hidden = false;
  }
  setTimeout(follow, POLL_MILLISECONDS + Math.min(4 * (performance.now() - began), 10000));
}

if (location.protocol.startsWith("http")) follow();
