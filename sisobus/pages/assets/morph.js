// Making an element like a newer one by changing only what differs, so focus, selection, scroll and drafts stay.

// The reader opens folds and dialogs, and a script marks what is busy.
const OURS = ["open", "aria-busy"];

function morph(old, next) {
  if (old.hasAttribute("data-own") || old.isEqualNode(next)) return;
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && !OURS.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  // Only elements are paired. Text is mended in the gaps between them, so it never makes one move.
  const keyOf = (element) => `${element.nodeName} ${element.getAttribute("id")}`;
  const spare = new Map();
  for (const child of old.children) spare.get(keyOf(child))?.push(child) ?? spare.set(keyOf(child), [child]);
  const pairs = [...next.childNodes].map((child) => [child instanceof Element && spare.get(keyOf(child))?.shift(), child]);
  for (const gone of [...spare.values()].flat()) gone.remove();
  let place = old.firstChild;
  const isText = () => place && !(place instanceof Element);
  const dropText = () => {
    while (isText()) {
      const text = place;
      place = text.nextSibling;
      text.remove();
    }
  };
  for (const [kept, child] of pairs) {
    if (kept) {
      dropText();
      morph(kept, child);
      if (kept === place) place = place.nextSibling;
      else old.insertBefore(kept, place);
    } else if (child instanceof Text && isText()) {
      if (place.data !== child.data) place.data = child.data;
      place = place.nextSibling;
    } else old.insertBefore(child, place);
  }
  dropText();
}
