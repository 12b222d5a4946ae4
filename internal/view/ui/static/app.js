// The server renders every page. This script fetches a page again when the log
// has changed, and adds keys. It builds no markup.

import { morph } from "/static/morph.js";

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const chosenRow = () => one(".timeline [aria-current]");
const say = (text) => (one("#notice").textContent = text);

async function fetchPage(url) {
  const response = await fetch(url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.body.dataset.version) throw new Error(`${url}: ${response.status}`);
  return page;
}

// online runs work that needs the server, and shows whether that is still there.
async function online(work) {
  try {
    await work();
    one("#offline").hidden = true;
  } catch {
    one("#offline").hidden = false;
  }
}

// inPlace makes a change, and scrolls so that the rows in view stay where they are.
// Not every browser does so itself. At the very top, new rows may push them down.
function inPlace(change) {
  const top = (row) => row.getBoundingClientRect().top;
  const row = scrollY > 0 && all(".row").find((row) => top(row) > 0 && top(row) < innerHeight);
  const before = row && top(row);
  change();
  if (row?.isConnected) scrollBy(0, top(row) - before);
}

let lastLoad = 0;

async function reload() {
  const load = ++lastLoad;
  const page = await fetchPage(document.body.dataset.self || location.href);
  if (load !== lastLoad) return;
  const loading = one("#loading");
  inPlace(() => morph(document.body, page.body));
  document.title = page.title;
  if (loading) revealChosen();
}

async function watch() {
  const staleAfter = 30_000; // Holds expire and copies advance with no new event.
  const busy = () => document.body.hasAttribute("data-busy");
  for (let rest = 0, loaded = Date.now(); ; ) {
    await sleep(busy() && !document.hidden && one("#offline").hidden ? 0 : Math.max(1000, rest));
    if (document.hidden) continue;
    const began = Date.now();
    await online(async () => {
      const response = await fetch("/version");
      if (response.status === 401) return location.reload(); // the sign-in has ended
      if (!response.ok) throw new Error(response.statusText);
      if (busy() || (await response.text()) !== document.body.dataset.version || began - loaded > staleAfter) {
        await reload();
        loaded = Date.now();
      }
    });
    rest = Math.min(3 * (Date.now() - began), 5000);
  }
}

function revealChosen() {
  const chosen = chosenRow();
  if (!chosen) return;
  chosen.scrollIntoView({ block: "nearest" });
  if (scrollY > 0) chosen.scrollIntoView({ block: "center" }); // It was not in view.
  chosen.focus({ preventScroll: true });
}

// choose follows a link to the same timeline: a row, or the panel's close button.
async function choose(link) {
  (link.matches("[data-row]") ? link : chosenRow())?.focus({ preventScroll: true });
  history.replaceState(null, "", link.href);
  document.body.dataset.self = link.href;
  await online(reload);
  one("#panel")?.scrollTo(0, 0);
}

let keysPressed = 0;

// move goes to the next row down (step 1) or up (step -1) that selector picks.
async function move(selector, step, missing = "") {
  const inOrder = (rows) => (step > 0 ? rows : rows.reverse());
  const rows = inOrder(all("[data-row]"));
  const from = rows.indexOf(document.activeElement.closest("[data-row]") ?? chosenRow());
  const row = rows.slice(from + 1).find((row) => row.matches(selector));
  if (row) {
    row.focus();
    return row.hasAttribute("data-choose") && choose(row);
  }
  const beyond = (page) => one(`[data-page][rel=${step > 0 ? "next" : "prev"}]`, page)?.getAttribute("href");
  const press = keysPressed;
  await online(async () => {
    for (let url = beyond(document), last; url && url !== last; ) {
      say("Looking further… Any key stops that.");
      const page = await fetchPage(url);
      if (press !== keysPressed) return;
      const row = inOrder(all(selector, page))[0];
      if (row) {
        say("");
        return location.assign(row.hasAttribute("data-choose") ? row.getAttribute("href") : `${page.body.dataset.self || url}#${encodeURIComponent(row.id)}`);
      }
      [last, url] = [url, beyond(page)];
      if (url === last) missing = "The log cannot be read any further.";
    }
    say(missing);
    await sleep(3000);
    if (press === keysPressed) say("");
  });
}

const keys = {
  j: () => move("[data-row]", 1),
  k: () => move("[data-row]", -1),
  n: () => move("[data-notable]", 1, "No further stop or taint below."),
  p: () => move("[data-notable]", -1, "No further stop or taint above."),
  "/": () => (one("[data-search]") ? one("[data-search]").focus() : location.assign("/search#text")),
};

// tabTarget puts the panel right after its row in the order of the Tab key.
function tabTarget({ target, shiftKey }) {
  const [here, there] = shiftKey ? [one("#panel .close"), chosenRow()] : [chosenRow(), one("#panel .close")];
  return target === here && there;
}

document.addEventListener("keydown", (event) => {
  keysPressed++;
  say("");
  if (event.ctrlKey || event.metaKey || event.altKey || one("dialog[open]")) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const control = all("[data-key]").find((element) => element.dataset.key === event.key);
  const next = event.key === "Tab" && tabTarget(event);
  if (!control && !next && !keys[event.key]) return;
  event.preventDefault();
  if (next) next.focus();
  else if (control) control.click();
  else keys[event.key]();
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
watch();
