// Times in the viewer's zone. The server sends <time datetime data-style> in UTC.

const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const UNITS = [["year", 31_536_000], ["month", 2_592_000], ["day", 86_400], ["hour", 3600], ["minute", 60]];

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const day = format({ month: "short", day: "numeric" });
const dayAndYear = format({ dateStyle: "medium" });
const minute = format({ ...CLOCK, second: undefined });
const precise = format({ ...CLOCK, fractionalSecondDigits: 3 });
const clock = format(CLOCK);
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const two = (number) => String(number).padStart(2, "0");

const STYLES = {
  full: (date) => `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())} ${clock(date)}`,
  day(date) {
    const now = new Date();
    if (date.getFullYear() !== now.getFullYear()) return dayAndYear(date);
    return day(date) === day(now) ? minute(date) : day(date);
  },
  clock: precise,
  ago(date) {
    const seconds = (date - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    if (!unit) return seconds > 2 ? `in ${Math.round(seconds)} s` : "just now";
    return relative.format(Math.round(seconds / size), unit).replace(".", "");
  },
  since(date) {
    const seconds = Math.max(Math.floor((Date.now() - date) / 1000), 0);
    const minutes = Math.floor(seconds / 60);
    if (minutes < 1) return `${seconds} s`;
    return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  },
};

export function localise(root, selector = "time[data-style]") {
  for (const element of root.querySelectorAll(selector)) {
    const date = new Date(element.dateTime);
    const text = STYLES[element.dataset.style](date);
    if (element.textContent !== text) element.textContent = text;
    element.title ||= `${STYLES.full(date)} (${date.toISOString()})`;
  }
}

localise(document);
setInterval(() => localise(document, "time[data-style=ago], time[data-style=since]"), 1000);
for (const element of document.querySelectorAll("[data-zone]")) {
  element.textContent = new Intl.DateTimeFormat().resolvedOptions().timeZone;
}
