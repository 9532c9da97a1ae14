// Shows how an item differs from its original, field by field. Values are compared as they are
// written, since parsing would round long numbers and drop trailing zeros.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:]+/g;
const MOST_DEPTH = 32;
const MOST_ROWS = 200;

// Each value by its path, such as `data.lines[0].sum`. Throws if the text is not JSON.
function valuesOf(root, text) {
  JSON.parse(text);
  const [values, path, tokens] = [new Map(), [], text.match(TOKEN)];
  const step = (part) => (typeof part === "number" ? `[${part}]` : `.${part.replace(/^"([\p{L}\d_-]+)"$/u, "$1")}`);
  const repeats = new Map();
  tokens.forEach((token, index) => {
    if (token === "{" || token === "[") {
      if (path.push(token === "[" ? 0 : "") > MOST_DEPTH) throw new Error("too deep to list");
    } else if (token === "}" || token === "]") {
      path.pop();
    } else if (token === ",") {
      if (typeof path.at(-1) === "number") path[path.length - 1]++;
    } else if (tokens[index + 1] === ":") {
      path[path.length - 1] = token;
    } else if (token !== ":") {
      const name = root + path.map(step).join("");
      const count = repeats.set(name, (repeats.get(name) ?? 0) + 1).get(name);
      values.set(count > 1 ? `${name} (${count})` : name, token);
    }
  });
  values.delete("headers");
  return values;
}

// Rows of a name, the old value and the new. Where no field explains it, the whole text is shown.
function changes(name, before, after) {
  if (before === after) return [];
  const whole = [[name, before || undefined, after || undefined]];
  if (name === "key") return whole;
  try {
    const [old, fresh] = [valuesOf(name, before), valuesOf(name, after)];
    const rows = [...new Set([...old.keys(), ...fresh.keys()])].map((path) => [path, old.get(path), fresh.get(path)]);
    const changed = rows.filter(([, one, other]) => one !== other);
    return changed.length ? changed : whole;
  } catch {
    return whole;
  }
}

function make(name, ...children) {
  const element = document.createElement(name);
  element.append(...children);
  return element;
}

// Marks what lies between the start and the end that both texts share.
function cell(mark, text, other = "") {
  if (text === undefined) return make("td", make("small", "none"));
  const [own, theirs] = [[...text], [...other]];
  const most = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < most && own[start] === theirs[start]) start++;
  while (start + end < most && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  const part = (from, to) => own.slice(from, to).join("");
  const stop = own.length - end;
  return make("td", make(mark, part(0, start), make("mark", part(start, stop)), part(stop)));
}

function write(place) {
  const [before, after] = [place.dataset.before, place.dataset.after].map((parts) => JSON.parse(parts));
  const rows = ["key", "data", "headers"].flatMap((name) => changes(name, before[name], after[name]));
  if (!rows.length) return place.replaceChildren(make("p", "None: the key, the data and the headers are the same."));
  const row = ([name, old, fresh]) => make("tr", make("td", name), cell("del", old, fresh), cell("ins", fresh, old));
  const head = make("tr", ...["Field", "Original", "New"].map((heading) => make("th", heading)));
  place.replaceChildren(make("table", make("thead", head), make("tbody", ...rows.slice(0, MOST_ROWS).map(row))));
  if (rows.length > MOST_ROWS) place.append(make("p", `And ${rows.length - MOST_ROWS} more.`));
}

export function writeDifferences(root) {
  root.querySelectorAll(".difference").forEach(write);
}

document.addEventListener("input", ({ target }) => {
  const place = target.closest(".reprocess")?.querySelector(".difference");
  if (!place) return;
  const edit = { [target.name.replace("_base64", "")]: target.value };
  place.dataset.after = JSON.stringify({ ...JSON.parse(place.dataset.after), ...edit });
  write(place);
});

writeDifferences(document);
