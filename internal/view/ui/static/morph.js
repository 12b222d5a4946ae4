// morph makes a node equal to a fresh copy of it by the least change. The nodes
// that stay keep what the reader did to them: focus, selection, scrolling and typing.
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // The script alone writes to an element with data-own.
  if (old.hasAttribute("data-own") || old.isEqualNode(fresh)) return;
  if (old.matches("details, dialog")) fresh.toggleAttribute("open", old.open);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  const spare = Map.groupBy(old.childNodes, identity);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(identity(child))?.shift(), child]);
  for (const unwanted of [...spare.values()].flat()) unwanted.remove();
  let next = old.firstChild;
  for (const [twin, child] of pairs) {
    if (twin) morph(twin, child);
    if (twin && twin === next) next = next.nextSibling;
    else old.insertBefore(twin ?? child, next);
  }
}

// identity says which nodes may stand for each other. Text goes with the element
// after it, so that no element has to move past it, which would end its focus.
function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return `${node.nodeName} ${node.nextElementSibling ? identity(node.nextElementSibling) : ""}`;
  const id = node.getAttribute("id") ?? (node.matches("li") ? node.firstElementChild?.id : "");
  return `${node.nodeName} ${id || node.classList[0]}`;
}
