// Reads the page again every few seconds and changes what differs, unless somebody is using it.

import { writeDifferences } from "./difference.js";
import { hasSelection } from "./selection.js";
import { writeTimes } from "./times.js";

const INTERVAL = 2000;
// A page that is slow to make is asked for less often, so that watching it costs the broker little.
const REST_PER_WORK = 10;

let isPaused = false;
let isOffline = false;
let pointedAt = -Infinity;
let readings = 0;

function isInUse() {
  const isEdited = (field) => field.value !== field.defaultValue;
  return (
    hasSelection() ||
    document.querySelector("dialog[open], details.menu[open], tbody :focus-visible, .review :focus-visible") ||
    document.activeElement.matches("input:not([type=checkbox]), textarea, select") ||
    [...document.querySelectorAll("input[type=search]")].some(isEdited) ||
    !getSelection().isCollapsed ||
    performance.now() - pointedAt < 1000
  );
}

export async function readPage(address) {
  const response = await fetch(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  writeTimes(page);
  writeDifferences(page);
  return { response, page };
}

// Keeps the nodes that stay, and with them focus, scrolling and what is unfolded.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.getAttribute?.("id") !== fresh.getAttribute?.("id")) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-keep") && !old.isEqualNode(fresh)) {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
    freshes.forEach((node, index) => (olds[index] ? morph(olds[index], node) : old.append(node)));
    for (const node of olds.slice(freshes.length)) node.remove();
  }
}

// `mustWait` is asked once the page has arrived, since a row may have been ticked meanwhile.
export async function refresh(mustWait = () => false) {
  const reading = ++readings;
  try {
    const { response, page } = await readPage(location.href);
    const main = page.querySelector("main");
    isOffline = !main || response.status >= 500;
    if (response.redirected) location.reload();
    else if (!isOffline && reading === readings && !mustWait()) {
      for (const part of ["main", "aside nav"]) morph(document.querySelector(part), page.querySelector(part));
    }
  } catch {
    isOffline = true;
  }
}

function showState() {
  const button = document.getElementById("live");
  const state = isPaused ? "Paused" : isOffline ? "Reconnecting" : isInUse() ? "Holding still" : "Live";
  if (!button || button.dataset.state === state) return;
  button.dataset.state = button.textContent = state;
  button.title = isPaused ? "Resume updates" : "Pause updates";
}

async function follow() {
  const mustWait = () => isPaused || document.hidden || isInUse();
  for (let rest = INTERVAL; ; ) {
    await new Promise((resolve) => setTimeout(resolve, rest));
    const start = performance.now();
    const waits = mustWait() || !document.querySelector("main[data-live]");
    if (!waits) await refresh(mustWait);
    rest = waits ? INTERVAL / 4 : Math.max(INTERVAL, (performance.now() - start) * REST_PER_WORK);
  }
}

// Rows must not move from under a pointer that is about to click.
for (const type of ["pointermove", "pointerdown"]) {
  document.addEventListener(type, ({ target }) => {
    if (target.closest?.("tbody, .review")) pointedAt = performance.now();
  });
}
document.addEventListener("click", ({ target }) => {
  if (target.id === "live") isPaused = !isPaused;
});
setInterval(showState, 200);
follow();
