// The upload page. A chosen file is first imported as a dry run, whose report is the preview.

import { argumentsOf, element } from "./forms.js";
import { readPage } from "./live.js";

const form = document.getElementById("upload");
const [file, submit, progress, report] = ["[type=file]", ".primary", "progress", "#report"].map(
  (selector) => document.querySelector(`main ${selector}`),
);
let request = null;
let round = 0;

function send(isDryRun) {
  request?.abort();
  const query = new URLSearchParams({ ...argumentsOf(form), name: file.files[0].name, dry_run: isDryRun });
  // Unlike fetch, it tells how far an upload has come.
  const own = (request = new XMLHttpRequest());
  own.open("POST", `${form.dataset.api}/import?${query}`);
  own.setRequestHeader("Content-Type", "application/octet-stream");
  own.responseType = "json";
  own.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
  own.upload.onload = () => progress.removeAttribute("value");
  return new Promise((resolve, reject) => {
    own.onload = () =>
      own.response?.import ? resolve(own.response) : reject(new Error(own.response?.message ?? own.statusText));
    own.onabort = own.onerror = () =>
      reject(new Error("The file did not reach the broker. If it has changed since you chose it, choose it again."));
    own.send(file.files[0]);
  });
}

// Only the latest round may show its outcome.
async function run(step) {
  const own = ++round;
  const isLatest = () => own === round;
  submit.disabled = true;
  progress.hidden = false;
  try {
    await step(isLatest);
  } catch (error) {
    if (isLatest()) report.replaceChildren(element("div", "notice bad", error.message));
  }
  if (isLatest()) progress.hidden = true;
}

async function preview(isLatest) {
  const info = await send(true);
  const { page } = await readPage(`${form.dataset.page}/imports/${info.import}`);
  await fetch(`${form.dataset.api}/imports/${info.import}`, { method: "DELETE" });
  if (!isLatest()) return;
  report.replaceChildren(...(page.getElementById("report") ?? page.querySelector("main")).childNodes);
  submit.disabled = Boolean(info.refusal) || info.rows.added === 0;
}

form.addEventListener("change", () => {
  if (file.files.length) run(preview);
  else submit.disabled = true;
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  run(async () => {
    const sent = send(false);
    form.inert = true;
    const info = await sent.finally(() => (form.inert = false));
    location.assign(`${form.dataset.page}/imports/${info.import}`);
  });
});
