// A log follows its end, and holds still for whoever has scrolled up or is selecting text.

import { catchUp } from "./live.js";

const NEAR_PX = 24;

const pane = () => document.querySelector(".log[data-may-hold]");
const isAtEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_PX;
let isHeld = false;

addEventListener("morphing", (event) => {
  const selection = getSelection();
  isHeld = !isAtEnd(event.target) || (!selection.isCollapsed && event.target.contains(selection.anchorNode));
  if (isHeld) event.preventDefault();
});

function resume() {
  if (isHeld && pane() && isAtEnd(pane()) && getSelection().isCollapsed) catchUp();
}

function toEnd() {
  if (!isHeld) pane()?.scrollTo(0, pane().scrollHeight);
}

addEventListener("scroll", resume, { capture: true });
document.addEventListener("selectionchange", resume);
addEventListener("shown", toEnd);
toEnd();
[...document.querySelectorAll(".log[data-may-hold] mark")].at(-1)?.scrollIntoView({ block: "nearest" });
