// Links and forms that work without leaving the page.

import { parse, show } from "./content.js";
import { follow } from "./live.js";

const TYPING_PAUSE_MS = 150;

let pending, typing;

// Another view of the same page: the address changes with it.
async function change(address) {
  pending?.abort();
  const { signal } = (pending = new AbortController());
  try {
    const response = await fetch(address, { signal });
    if (!response.ok || response.redirected) return location.assign(address);
    const page = parse(await response.text());
    history.replaceState(null, "", address);
    show(page);
    dispatchEvent(new Event("changed"));
    follow();
  } catch {
    if (!signal.aborted) location.assign(address);
  }
}

function addressOf(form) {
  const shared = ([name, value]) => value && name !== "csrf_token" && !form.querySelector(`[data-unshared][name="${name}"]`);
  const query = new URLSearchParams([...new FormData(form)].filter(shared)).toString();
  return location.pathname + (query && `?${query}`);
}

// A refusal is shown in the form, which keeps what was typed: secrets need never be sent back to refill it.
async function post(form, button) {
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
  form.ariaBusy = "true";
  form.querySelector("output")?.replaceChildren();
  try {
    const response = await fetch(address, { method: "POST", body: new URLSearchParams(new FormData(form, button)) });
    const page = parse(await response.text());
    const message = page.querySelector("[data-message]");
    if (message) tell(form, message);
    else if (response.url !== location.href) location.assign(response.url);
    else {
      form.closest(".menu")?.removeAttribute("open");
      show(page, { keepInput: false });
    }
  } catch {
    tell(form, document.querySelector("#unreachable").content.cloneNode(true));
  } finally {
    form.ariaBusy = null;
  }
}

function tell(form, message) {
  const output = form.querySelector("output") ?? document.querySelector("#toast");
  output.replaceChildren(message);
  output.scrollIntoView({ block: "nearest" });
}

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method === "post") {
    event.preventDefault();
    const question = event.submitter?.dataset.confirm;
    if (!form.ariaBusy && (!question || confirm(question))) post(form, event.submitter);
  } else if (form.hasAttribute("data-instant")) {
    event.preventDefault();
    change(addressOf(form));
  }
});

addEventListener("input", ({ target }) => {
  if (!target.form?.hasAttribute("data-instant") || target.hasAttribute("data-unshared")) return;
  clearTimeout(typing);
  pending?.abort();
  const address = addressOf(target.form);
  typing = setTimeout(() => change(address), target.matches("select, [type=checkbox], [type=radio]") ? 0 : TYPING_PAUSE_MS);
});

addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
  document.querySelector("#toast").replaceChildren();
  const link = event.target.closest("a[data-instant]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  change(link.getAttribute("href"));
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  const search = document.querySelector("[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
});
