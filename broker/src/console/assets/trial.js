// Shows what a rule would have done about past events.

import { element } from "./forms.js";
import { writeTimes } from "./times.js";

const SHOWN = 10;
// Each call looks at 1,000 events.
const MOST_CALLS = 100;

function step({ action, ...settings }) {
  const line = element("p", "", "");
  line.append(element("span", "tag", action), " ");
  for (const [name, value] of Object.entries(settings)) {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    if (value === null || text === "[]") continue;
    line.append(element("span", "soft", `${name} `), element("code", "argument", text), " ");
  }
  return line;
}

function match({ event, actions }) {
  const [entry, head, time] = [element("li", "waiting", ""), element("div", "", ""), element("time", "", "")];
  time.dateTime = event.time;
  time.dataset.as = "exact";
  head.append(element("strong", "", event.type), element("bdi", "", event.subject), time);
  entry.append(head, ...actions.map(step));
  return entry;
}

function verdict(count, hasMore) {
  if (!count) return `It would have acted on none of the ${hasMore ? "latest 100,000" : "kept"} events.`;
  const times = count === 1 ? "once" : `${count} times`;
  return `It would have acted ${hasMore ? "at least " : ""}${times}. Nothing was done, and nothing is saved.`;
}

// `ask` gives the page of the trial at a cursor.
export async function trial(form, ask) {
  const matches = [];
  let cursor = null;
  for (let calls = 0; calls < MOST_CALLS && matches.length < SHOWN; calls++) {
    const page = await ask(cursor);
    matches.push(...page.matches);
    cursor = page.next;
    if (!cursor) break;
  }
  const list = element("ol", "timeline trial", "");
  list.append(...matches.slice(0, SHOWN).map(match));
  writeTimes(list);
  const place = form.querySelector(".outcome");
  place.replaceChildren(element("div", "notice waiting", verdict(matches.length, cursor)), list);
  place.scrollIntoView({ block: "nearest" });
}
