// Shows the fields that fit a choice, and adds and removes the rows of a list.

function follow() {
  for (const part of document.querySelectorAll("[data-when]")) {
    const selector = `[data-chooser="${part.dataset.when}"]`;
    const chooser = part.closest(`:has(${selector})`).querySelector(selector);
    part.hidden = part.disabled = !part.dataset.is.split(",").includes(chooser.value);
  }
}

// Above the numbers of the rows that the page came with.
let nextNumber = 1000;

document.addEventListener("click", ({ target }) => {
  target.closest("[data-removes]")?.closest(".entry").remove();
  const template = target.closest("[data-adds]")?.previousElementSibling;
  if (!template) return;
  const row = template.content.firstElementChild.cloneNode(true);
  for (const field of row.querySelectorAll("[name]")) field.name = field.name.replace("#", nextNumber);
  nextNumber++;
  template.before(row);
  follow();
  row.querySelector("input, select").focus();
});

document.addEventListener("change", follow);
follow();
