// Searching the ledger. What is found is copied out, so the thousands of folded rows are never laid out.
const byId = (id) => document.getElementById(id);
const [foundCount, foundRows, foundMore] = byId("found").children;
const FOUND_AT_ONCE = 50;
let searchable = null;
let foundLimit = FOUND_AT_ONCE;

const folded = (text) => text.normalize("NFKC").toLowerCase();

function copyOf(row) {
  const copy = row.cloneNode(true);
  for (const part of [copy, ...copy.querySelectorAll("[id]")]) {
    part.id = `found-${part.id}`;
    if (byId(part.id)?.open) part.open = true;
  }
  return copy;
}

function search() {
  const terms = folded(byId("search").value).split(/\s+/).filter(Boolean);
  byId("ledger").hidden = terms.length > 0;
  byId("found").hidden = terms.length === 0;
  if (!terms.length) return;
  searchable ??= [...byId("ledger").querySelectorAll("li")].map((row) => [row, folded(row.textContent)]);
  const found = searchable.filter(([, text]) => terms.every((term) => text.includes(term)));
  foundCount.textContent = `${found.length.toLocaleString("en")} found`;
  foundRows.replaceChildren(...found.slice(0, foundLimit).map(([row]) => copyOf(row)));
  foundMore.hidden = found.length <= foundLimit;
}

function searchAnew() {
  searchable = null;
  byId("search").hidden = !byId("ledger").querySelector("li");
  search();
}

byId("search").addEventListener("input", () => {
  foundLimit = FOUND_AT_ONCE;
  search();
});
foundMore.addEventListener("click", () => {
  foundLimit += FOUND_AT_ONCE;
  search();
});
// A link into the ledger must find its row showing.
document.addEventListener("click", ({ target }) => {
  const row = byId(target.closest("a")?.hash.slice(1));
  if (byId("ledger").hidden && byId("ledger").contains(row)) {
    byId("search").value = "";
    search();
  }
});
searchAnew();
