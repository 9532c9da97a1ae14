// Loads the other parts, and attends to buttons that need no broker.

import "./choices.js";
import { toast } from "./forms.js";
import "./keys.js";
import { writeTimes } from "./times.js";

const BUTTONS = {
  "[data-opens]": (button) => button.nextElementSibling.showModal(),
  "[data-closes]": (button) => button.closest("dialog").close(),
  "[data-copy]": (button) =>
    Promise.resolve()
      .then(() => navigator.clipboard.writeText(JSON.parse(button.dataset.copy)))
      .then(() => toast("Copied."), () => toast("The browser does not allow copying here.", "bad")),
  "[data-theme-switch]"() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
    // Choosing what the system has goes back to following it.
    localStorage.setItem("theme", (document.documentElement.dataset.theme = next === system ? "" : next));
  },
};

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(target) || target.closest("a")) menu.open = false;
  }
  for (const [selector, act] of Object.entries(BUTTONS)) {
    const button = target.closest(selector);
    if (button) act(button);
  }
});

// Keeps empty filters out of the address.
document.addEventListener("formdata", ({ formData }) => {
  const given = [...formData].filter(([, value]) => value !== "");
  for (const name of new Set(formData.keys())) formData.delete(name);
  for (const [name, value] of given) formData.append(name, value);
});

// The cross in a filter's field takes the filter away.
document.addEventListener("search", ({ target }) => {
  if (!target.value && target.defaultValue) target.form.requestSubmit();
}, true);

writeTimes(document);
if (sessionStorage.getItem("toast")) toast(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
for (const current of document.querySelectorAll("nav [aria-current]")) {
  current.parentElement.scrollLeft = current.offsetLeft - current.parentElement.offsetLeft - 48;
}
if (document.getElementById("upload")) import("./upload.js");
document.querySelector(".alone input")?.focus();
