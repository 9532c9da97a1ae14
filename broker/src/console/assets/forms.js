// Sends a form to its operation as JSON, and shows what came of it.

import { refresh } from "./live.js";
import { selectPage, selection } from "./selection.js";
import { readWhen } from "./times.js";
import { trial } from "./trial.js";

const edited = new WeakSet();

// JSON as it was typed. Parsing it would round long numbers and drop trailing zeros.
class Raw {
  constructor(text) {
    this.text = text;
  }
}

function encode(value) {
  if (value instanceof Raw) return value.text;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  // Rows that were left empty are holes, which have no value.
  if (Array.isArray(value)) return `[${Object.values(value).map(encode)}]`;
  return `{${Object.entries(value).map(([name, inner]) => `${encode(name)}:${encode(inner)}`)}}`;
}

const READERS = {
  text: (text) => text,
  when: (text) => readWhen(text.trim()),
  list: (text) => text.split(",").map((entry) => entry.trim()).filter(Boolean),
  lines: (text) => text.split("\n").map((entry) => entry.trim()).filter(Boolean),
  bytes: (text) => btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("")),
  number(text) {
    if (!/^-?\d+(\.\d+)?$/.test(text.trim())) throw new Error("write a number in digits, such as 1500");
    return new Raw(text.trim().replace(/^0+(?=\d)/, ""));
  },
  json(text) {
    JSON.parse(text);
    return new Raw(text.trim());
  },
};

// `undefined` leaves the field out.
function read(field, sendsChanges) {
  const { type, nullable } = field.dataset;
  if (sendsChanges && !edited.has(field)) return undefined;
  if (type === "check") return field.checked;
  if (type === "pick") return field.checked ? field.value : undefined;
  if (field.value === "") {
    if (!sendsChanges) return undefined;
    if (nullable !== undefined) return null;
  }
  try {
    return READERS[type](field.value);
  } catch (error) {
    field.focus();
    throw new Error(`${field.labels[0].firstChild.textContent}: ${error.message}`);
  }
}

export function argumentsOf(form) {
  const values = JSON.parse(form.dataset.fixed ?? "{}");
  if ("selection" in form.dataset) Object.assign(values, selection());
  // A list is sent whole, or not at all.
  for (const list of form.querySelectorAll("[data-whole]")) {
    if (edited.has(list)) values[list.dataset.whole] = [];
  }
  for (const field of form.querySelectorAll("[data-type]:enabled")) {
    const value = read(field, "changes" in form.dataset && !edited.has(field.closest("[data-whole]")));
    if (value === undefined) continue;
    const path = field.name.split(".");
    const key = field.closest(".pair")?.querySelector("input").value.trim();
    const last = key ?? path.pop();
    const enter = (outer, name, index) => (outer[name] ??= /^\d+$/.test(path[index + 1] ?? last) ? [] : {});
    const holder = path.reduce(enter, values);
    if (key && Object.hasOwn(holder, key)) throw new Error(`${key} is given twice; put its values in one row.`);
    holder[last] = value;
  }
  return values;
}

async function send(method, route, { ...values }) {
  let address = route.replace(/\{(\w+)\}/g, (_, name) => {
    const part = String(values[name] ?? "");
    // A browser would take these for steps in the path.
    if (/^\.{0,2}$/.test(part)) throw new Error(`${name}: start with a letter or digit`);
    delete values[name];
    return encodeURIComponent(part);
  });
  const hasBody = method !== "GET" && method !== "DELETE";
  if (!hasBody) address += `?${new URLSearchParams(values)}`;
  // A browser resends by itself when a kept connection turns out to be closed.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  const request = { method, headers, body: hasBody ? encode(values) : null };
  const response = await fetch(address, request).catch(() => {
    throw new Error("The broker did not answer. Check whether this took effect before you send it again.");
  });
  const reply = await response.json().catch(() => ({ message: `The answer was ${response.status}, with no reason.` }));
  if (!response.ok) throw new Error(reply.message);
  return reply;
}

const PAST = { retry: "retried", defer: "deferred", cancel: "cancelled", drop: "dropped", verdict: "judged", manual: "handed over" };

function describe({ action, dry_run, changed, skipped, skips }) {
  const past = PAST[action] ?? action.replace(/e?$/, "ed");
  const items = `${changed.toLocaleString("en")} ${changed === 1 ? "item" : "items"}`;
  const lines = [`${items} ${dry_run ? "would be " : ""}${past}${skipped ? `, ${skipped.toLocaleString("en")} skipped` : ""}.`];
  for (const { count, examples: [first] } of skips) {
    lines.push(`Item ${first.id}: ${first.message}${count > 1 ? ` (and ${count - 1} more)` : ""}.`);
  }
  return lines.join("\n");
}

export function element(name, className, text) {
  return Object.assign(document.createElement(name), { className, textContent: text });
}

export function toast(text, tone = "good") {
  const note = element("div", `toast ${tone}`, text);
  note.onclick = () => note.remove();
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone === "good" ? 5000 : 20000);
}

function tell(form, text, tone) {
  const place = form.querySelector(".outcome");
  if (!place) return toast(text, tone);
  place.replaceChildren(element("div", `notice ${tone}`, text));
  place.scrollIntoView({ block: "nearest" });
}

function reveal(form, secret) {
  const copy = Object.assign(element("button", "", "Copy"), { type: "button" });
  copy.dataset.copy = JSON.stringify(secret);
  tell(form, form.dataset.done, "good");
  form.querySelector(".outcome").append(element("code", "secret", secret), copy);
  form.classList.add("revealed");
  copy.focus();
}

async function conclude(form, reply) {
  const { then, done, reveal: secret } = form.dataset;
  const message = reply.skips ? describe(reply) : done;
  const tone = reply.skipped ? "warning" : "good";
  if (reply.dry_run) return tell(form, message, "waiting");
  if (secret && reply[secret]) return reveal(form, reply[secret]);
  if (reply.skipped && !reply.changed) return tell(form, message, "bad");
  if (then) {
    sessionStorage.setItem("toast", message);
    return location.assign(then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(reply[name])));
  }
  form.closest("dialog")?.close();
  form.closest("details.menu")?.removeAttribute("open");
  selectPage(false);
  await refresh();
  clear(form);
  if (message) toast(message, tone);
}

function clear(form) {
  form.reset();
  form.classList.remove("revealed");
  form.querySelector(".outcome")?.replaceChildren();
  for (const field of form.elements) edited.delete(field);
}

document.addEventListener("input", ({ target }) => edited.add(target).add(target.closest("[data-whole]") ?? target));

// On its way down, while a row that is to be removed is still in its list.
document.addEventListener("click", ({ target }) => {
  const list = target.closest("[data-adds], [data-removes]")?.closest("[data-whole]");
  if (list) edited.add(list);
}, true);

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.method) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    const values = argumentsOf(form);
    if (event.submitter?.hasAttribute("data-dry-run")) values.dry_run = true;
    const route = form.getAttribute("action");
    const trialRoute = event.submitter?.dataset.trial;
    if (trialRoute) return await trial(form, (cursor) => send("POST", trialRoute, { ...values, cursor }));
    if ("creates" in form.dataset && (await send("GET", route, { name: values.name }).catch(() => null))) {
      throw new Error(`${values.name} exists already. Choose another name, or edit that one.`);
    }
    await conclude(form, await send(form.dataset.method, route, values));
  } catch (error) {
    tell(form, error.message, "bad");
  } finally {
    form.ariaBusy = null;
  }
});

// It does not bubble, so it is caught on its way down.
document.addEventListener("close", ({ target }) => {
  const wasRevealed = target.querySelector(".revealed");
  target.querySelectorAll("form").forEach(clear);
  if (wasRevealed) refresh();
}, true);
