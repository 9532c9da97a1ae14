// Keys that work wherever no text is being typed.

import { selectPage } from "./selection.js";

const all = (selector) => [...document.querySelectorAll(selector)];
const row = () => document.activeElement.closest("tbody tr, .review");

function moveRow(by) {
  const rows = all("main tbody tr:has(a), .review");
  const next = rows[row() ? rows.indexOf(row()) + by : 0];
  next?.querySelector("a").focus();
}

function moveTab(by) {
  const tabs = all("nav.states a").length ? all("nav.states a") : all("nav.tabs a");
  tabs[tabs.findIndex((tab) => tab.ariaCurrent) + by]?.click();
}

const KEYS = {
  "/": () => document.querySelector("main input[type=search]:not([name=id])")?.focus(),
  j: () => moveRow(1),
  k: () => moveRow(-1),
  x: () => row()?.querySelector("input[data-row]")?.click(),
  a: () => selectPage(true),
  b: () => (document.querySelector(".bulk") ?? row())?.querySelector("[data-opens]")?.focus(),
  "[": () => moveTab(-1),
  "]": () => moveTab(1),
  n: () => document.querySelector("a[rel=next]")?.click(),
  h: () => document.querySelector("a.brand")?.click(),
  "?": () => document.querySelector("#keys button")?.click(),
};

function escape() {
  const menu = document.querySelector("details.menu[open]");
  if (menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else {
    const field = document.activeElement;
    if (field.type === "search") field.value = field.defaultValue;
    else selectPage(false);
    field.blur();
  }
}

document.addEventListener("keydown", (event) => {
  // Some layouts type brackets with AltGr, which counts as Ctrl and Alt together.
  if (event.metaKey || (event.ctrlKey && !event.altKey) || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") return escape();
  if (event.target.matches("input:not([type=checkbox]), textarea, select") || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});
