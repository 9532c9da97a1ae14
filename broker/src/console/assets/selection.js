// The ticked rows of a list, and the bar of actions that goes with them.

let isAllMatches = false;
let lastTicked = null;

const boxes = () => [...document.querySelectorAll("input[data-row]")];
const ticked = () => boxes().filter((box) => box.checked);
const bar = () => document.querySelector(".bulk");

export const hasSelection = () => ticked().length > 0;

// The arguments that tell an action which items it concerns.
export function selection() {
  if (isAllMatches) return { all: true, filter: JSON.parse(bar().dataset.filter) };
  return { ids: [...new Set(ticked().map((box) => Number(box.value)))] };
}

export function selectPage(isTicked) {
  for (const box of boxes()) box.checked = isTicked;
  show(false);
}

function show(allMatches) {
  isAllMatches = allMatches;
  if (!bar()) return;
  const [count, rows] = [ticked().length, boxes().length];
  const items = selection().ids?.length;
  const text = isAllMatches ? bar().dataset.matches : `${items} ${items === 1 ? "item" : "items"}`;
  for (const label of document.querySelectorAll("[data-selected]")) label.textContent = text;
  bar().hidden = count === 0;
  bar().querySelector("[data-all-matches]")?.toggleAttribute("hidden", isAllMatches);
  const all = document.querySelector("input[data-all-rows]");
  all.checked = count > 0 && count === rows;
  all.indeterminate = count > 0 && count < rows;
}

document.addEventListener("click", ({ target, shiftKey }) => {
  if (target.matches("input[data-all-rows]")) {
    selectPage(target.checked);
  } else if (target.closest("[data-no-rows]")) {
    selectPage(false);
  } else if (target.closest("[data-all-matches]")) {
    selectPage(true);
    show(true);
  } else if (target.matches("input[data-row]")) {
    const all = boxes();
    if (shiftKey && all.includes(lastTicked)) {
      const ends = [all.indexOf(lastTicked), all.indexOf(target)];
      for (const box of all.slice(Math.min(...ends), Math.max(...ends))) box.checked = target.checked;
      lastTicked.checked = target.checked;
    }
    lastTicked = target;
    show(false);
  }
});

// Going back restores ticks by their place, where other items may stand by now.
addEventListener("pageshow", () => selectPage(false));
