// Writes times in the reader's zone.

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const day = { month: "short", day: "numeric" };
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const second = { year: "numeric", ...day, ...clock, second: "2-digit" };
const full = format({ ...second, timeZoneName: "short" });
const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

function relative(time) {
  const seconds = (time - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (!unit) return "now";
  const span = Math.floor(Math.abs(seconds) / unit[1]) + unit[0];
  return seconds < 0 ? `${span} ago` : `in ${span}`;
}

const STYLES = {
  relative,
  exact: format(second),
  clock: format(clock),
  hour: format({ weekday: "short", ...clock }),
  // The broker's statistics count days in UTC.
  day: format({ ...day, timeZone: "UTC" }),
};

export function writeTimes(root) {
  for (const element of root.querySelectorAll("time[data-as]")) {
    const time = new Date(element.dateTime);
    element.textContent = STYLES[element.dataset.as](time);
    element.title = full(time);
  }
  for (const tip of root.querySelectorAll("title[data-at]")) {
    tip.textContent = full(new Date(tip.dataset.at)) + tip.textContent;
  }
}

// A date with no zone is the reader's. Anything else is for the broker to judge.
export function readWhen(text) {
  const [, date, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/.exec(text) ?? [];
  const local = new Date(`${date}T${time}`);
  // February 30 would roll over into March.
  return date && local.getDate() === Number(date.slice(8)) ? local.toISOString() : text;
}
