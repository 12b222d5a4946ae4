// The server renders every page. This script fetches a page again when the log
// has changed, carries on long searches, and adds keys. It builds no markup.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function fetchPage(url) {
  const response = await fetch(url);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// swap replaces a part of the page, and keeps what the reader did to it.
function swap(old, fresh) {
  for (const details of all("details[open]", old)) {
    one(`#${details.id}`, fresh)?.setAttribute("open", "");
  }
  if (old.isEqualNode(fresh)) return;
  const focused = old.contains(document.activeElement) && document.activeElement;
  const scrolled = old.scrollTop;
  old.replaceWith(fresh);
  fresh.scrollTop = scrolled;
  if (focused) {
    const twin = (link) => link.getAttribute("href") === focused.getAttribute("href");
    (document.getElementById(focused.id) ?? all("a[href]", fresh).find(twin))?.focus({ preventScroll: true });
  }
}

let lastLoad = 0;

async function reload() {
  const load = ++lastLoad;
  const page = await fetchPage(location.href);
  if (load !== lastLoad) return;
  const parts = all("[data-live]", page);
  if (parts.every((part) => document.getElementById(part.id))) {
    for (const part of parts) swap(document.getElementById(part.id), part);
  } else {
    swap(one("main"), one("main", page));
    revealChosen();
  }
  document.title = page.title;
  document.body.dataset.version = page.body.dataset.version;
  document.body.toggleAttribute("data-still", page.body.hasAttribute("data-still"));
  continueSearch();
}

async function watch() {
  const staleAfter = 30_000; // Holds expire and copies advance with no new event.
  for (let rest = 0, loaded = Date.now(); ; ) {
    await sleep(Math.max(1000, rest));
    if (document.hidden) continue;
    const began = Date.now();
    try {
      const response = await fetch("/version");
      if (!response.ok) throw new Error(response.statusText);
      const stale = (await response.text()) !== document.body.dataset.version || began - loaded > staleAfter;
      if (stale && !document.body.hasAttribute("data-still") && getSelection().isCollapsed) {
        await reload();
        loaded = Date.now();
      }
      one("#offline").hidden = true;
    } catch {
      one("#offline").hidden = false;
    }
    rest = 3 * (Date.now() - began);
  }
}

// continueSearch follows a search that ran out of time, until the page is full.
async function continueSearch() {
  const results = one("#results");
  for (let link; (link = one("[data-continue]")) && results.children.length < results.dataset.size; ) {
    const page = await fetchPage(link.href);
    results.append(...all("#results > li, .empty", page));
    const pager = one("#pager", page);
    for (const newer of all("[data-newer]", pager)) newer.remove();
    one("span", pager).after(...all("#pager [data-newer]"));
    one("#pager").replaceWith(pager);
  }
}

function revealChosen() {
  const chosen = one(".timeline [aria-current]");
  const box = chosen?.getBoundingClientRect();
  if (box && (box.top < 0 || box.bottom > innerHeight)) chosen.scrollIntoView({ block: "center" });
}

async function choose(link) {
  history.replaceState(null, "", link.href);
  await reload();
  one("#panel").scrollTop = 0;
}

function move(selector, step) {
  const rows = all("[data-row]");
  const from = rows.indexOf(document.activeElement.closest("[data-row]") ?? one(".timeline [aria-current]"));
  const ahead = step > 0 ? rows.slice(from + 1) : rows.slice(0, from < 0 ? undefined : from).reverse();
  const row = ahead.find((row) => row.matches(selector));
  row?.focus();
  if (row?.hasAttribute("data-choose")) choose(row);
}

const keys = {
  j: () => move("[data-row]", 1),
  k: () => move("[data-row]", -1),
  n: () => move("[data-notable]", 1),
  p: () => move("[data-notable]", -1),
  "/": () => (one("[data-search]") ? one("[data-search]").focus() : location.assign("/search#text")),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || one("dialog[open]")) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const control = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (!control && !keys[event.key]) return;
  event.preventDefault();
  control ? control.click() : keys[event.key]();
});

document.addEventListener("click", async (event) => {
  const target = event.target.closest("[data-choose], [data-copy], [data-open]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (target.hasAttribute("data-choose")) {
    await choose(target);
  } else if (target.hasAttribute("data-open")) {
    document.getElementById(target.dataset.open).showModal();
  } else {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
    await sleep(1500);
    target.textContent = "Copy";
  }
});

// Empty fields stay out of the address, so that it is short enough to pass on.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) {
    if (value === "") formData.delete(name);
  }
});

revealChosen();
continueSearch();
watch();
