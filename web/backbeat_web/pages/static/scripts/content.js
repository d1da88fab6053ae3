// Replacing the page's content in place, so that focus, scrolling and whatever is being typed stay as they are.

import { localise } from "./times.js";

export const main = document.querySelector("main");
export const csrfToken = document.querySelector("meta[name=csrf-token]").content;

export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

// A listener for "morphing" on an element can cancel the event to keep that element as it is.
function mayChange(element) {
  if (element.nodeType !== Node.ELEMENT_NODE || !element.hasAttribute("data-may-hold")) return true;
  return element.dispatchEvent(new Event("morphing", { bubbles: true, cancelable: true }));
}

// Passing over what has not changed keeps a graph of a thousand tasks quick.
function isAsGood(old, fresh) {
  return old.hasAttribute?.("data-unshared") || old.isEqualNode(fresh);
}

export function show(page, { keepInput = true } = {}) {
  const content = page.querySelector("main");
  localise(content);
  for (const field of content.querySelectorAll("[name=csrf_token]")) field.value = csrfToken;
  Idiomorph.morph(main, [...content.childNodes], {
    morphStyle: "innerHTML",
    // This also freezes the children of whatever has the focus, which is right only for a field.
    ignoreActiveValue: keepInput && document.activeElement.matches("input, textarea, select"),
    callbacks: {
      beforeNodeMorphed: (old, fresh) => mayChange(old) && !(keepInput && isAsGood(old, fresh)),
      beforeAttributeUpdated: (name, element) => !(name === "open" && element.tagName === "DETAILS"),
    },
  });
  main.toggleAttribute("data-live", content.hasAttribute("data-live"));
  dispatchEvent(new Event("shown"));
}
