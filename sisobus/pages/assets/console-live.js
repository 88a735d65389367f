// Keeping the console current. The feed only says when to ask for the view again.
const POLL_MILLISECONDS = 2000;
const QUIET_MILLISECONDS = 20000;
const SCREEN_MILLISECONDS = 1000;
// A browser opens six connections to a host. Further tabs poll, so that actions and views always have one.
const FEED_SLOTS = ["sisobus-feed-1", "sisobus-feed-2"];

const byId = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
const policyOf = (page) => page.querySelector("meta[http-equiv]")?.content;

async function visible() {
  while (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
}

function warn(text) {
  Object.assign(byId("stale"), { hidden: !text, textContent: text ?? "" });
}

function become(next) {
  const focused = document.activeElement;
  // Someone who is writing under a conversation keeps the box where it is while messages arrive above it.
  const writing = focused.closest(".composer");
  const top = writing?.getBoundingClientRect().top;
  for (const id of ["top", "main"]) morph(byId(id), next.getElementById(id));
  document.title = next.title;
  restoreDrafts();
  if (writing?.isConnected) scrollBy(0, writing.getBoundingClientRect().top - top);
  if (focused === document.activeElement) return;
  const heir = focused.isConnected ? focused : document.querySelector("h1");
  if (heir !== focused) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

async function fetchView() {
  try {
    const response = await fetch(`./console${location.search}`, { signal: AbortSignal.timeout(120000) });
    if (response.status === 401) return location.reload();
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok && !byId("problem")) {
      return warn(`This is no longer current. ${next.getElementById("problem")?.textContent ?? "The hub cannot answer."}`);
    }
    if (policyOf(next) === policyOf(document)) become(next);
    else if (response.ok) location.reload(); // The hub was upgraded.
    warn(null);
  } catch {
    warn("The hub cannot be reached, so this may be out of date. If it has stopped, run `sisobus up`.");
  }
}

// One request at a time. However often it is called meanwhile, one more follows.
let running = Promise.resolve();
let waiting = null;
function refresh() {
  return (waiting ??= running = running.then(() => {
    waiting = null;
    return fetchView();
  }));
}

// It hangs up at the first new event, so a flood costs one page of the log for each view that is fetched.
function listen(address) {
  return new Promise((resolve) => {
    const feed = new EventSource(address);
    const end = (after) => {
      feed.close();
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", now);
      setTimeout(resolve, after);
    };
    const now = () => end(0);
    // The first event is the last one that the view has. Unless that comes, a proxy is holding the stream back.
    let timer = setTimeout(now, POLL_MILLISECONDS);
    feed.onmessage = () => {
      clearTimeout(timer);
      timer = setTimeout(now, QUIET_MILLISECONDS);
      feed.onmessage = now;
    };
    feed.onerror = () => end(POLL_MILLISECONDS);
    document.addEventListener("visibilitychange", now);
  });
}

async function change() {
  const address = byId("top").dataset.feed;
  if (address && byId("stale").hidden) {
    for (const slot of navigator.locks ? FEED_SLOTS : []) {
      const listened = (lock) => lock && listen(address).then(() => true);
      if (await navigator.locks.request(slot, { ifAvailable: true }, listened)) return;
    }
  }
  await sleep(POLL_MILLISECONDS);
}

async function follow() {
  for (;;) {
    await change();
    await visible();
    const began = performance.now();
    await refresh();
    // A busy team gives the console at most a fifth of the hub's time.
    await sleep(Math.min(Math.max(250, 4 * (performance.now() - began)), 5000));
  }
}

// A screen is no event, so it is asked for.
async function watchScreen() {
  for (; ; await sleep(SCREEN_MILLISECONDS)) {
    await visible();
    const screen = byId("screen");
    if (!screen || (String(getSelection()) && screen.contains(getSelection().anchorNode))) continue;
    const response = await fetch(screen.dataset.src, { signal: AbortSignal.timeout(15000) }).catch(() => null);
    if (!response?.headers.get("content-type")?.startsWith("text/plain")) continue;
    const text = (await response.text().catch(() => screen.textContent)).trimEnd();
    const atEnd = screen.scrollTop + screen.clientHeight >= screen.scrollHeight - 4;
    if (text !== screen.textContent) screen.textContent = text;
    if (atEnd) screen.scrollTop = screen.scrollHeight;
  }
}

function travel(seq) {
  const address = new URL(location);
  address.searchParams.set("seq", (byId("slider").value = seq));
  try {
    history.replaceState(null, "", address);
  } catch {
    return; // Safari allows only so many a second. `change` comes at the end of the drag.
  }
  byId("time").setAttribute("aria-busy", "true");
  refresh().then(() => address.href === location.href && byId("time")?.removeAttribute("aria-busy"));
}

for (const kind of ["input", "change"]) {
  addEventListener(kind, ({ target }) => target === byId("slider") && travel(target.value));
}
addEventListener("click", (event) => {
  const seq = event.target.closest("a[data-seq]")?.dataset.seq;
  if (!seq || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  travel(seq);
});
for (const kind of ["online", "offline"]) addEventListener(kind, refresh);

const latest = document.querySelector("[data-opens-at-end] > :last-child");
const isNewVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
if (isNewVisit && latest?.getBoundingClientRect().bottom > innerHeight) latest.scrollIntoView({ block: "center" });
follow();
watchScreen();
