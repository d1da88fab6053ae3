// Zooming and dragging the graph. The zoom is kept on the root element, which no update replaces.

const STEP = 1.25;
const [SMALLEST, LARGEST] = [0.1, 2];
const READABLE = 0.7;
const MARGIN = 48;

const canvas = () => document.querySelector(".canvas");
let zoom = 1;

function zoomTo(wanted) {
  const view = canvas();
  const ratio = Math.min(Math.max(wanted, SMALLEST), LARGEST) / zoom;
  const [x, y] = [view.scrollLeft + view.clientWidth / 2, view.scrollTop + view.clientHeight / 2];
  zoom *= ratio;
  document.documentElement.style.setProperty("--zoom", zoom);
  view.scrollTo(x * ratio - view.clientWidth / 2, y * ratio - view.clientHeight / 2);
}

function fitting() {
  const view = canvas();
  const { width, height } = view.querySelector("svg").viewBox.baseVal;
  return Math.min((view.clientWidth - MARGIN) / width, (view.clientHeight - MARGIN) / height, 1);
}

function centre(node) {
  if (!node) return;
  const [view, box] = [canvas().getBoundingClientRect(), node.getBoundingClientRect()];
  canvas().scrollBy(box.x + box.width / 2 - view.x - view.width / 2, box.y + box.height / 2 - view.y - view.height / 2);
}

if (canvas()) {
  zoomTo(Math.max(fitting(), READABLE));
  centre(canvas().querySelector(".picked") ?? canvas().querySelector(".node"));
  addEventListener("changed", () => centre(canvas().querySelector(".picked")));

  addEventListener("click", ({ target }) => {
    const how = target.closest("[data-zoom]")?.dataset.zoom;
    if (how) zoomTo({ in: zoom * STEP, out: zoom / STEP, fit: fitting() }[how]);
  });

  addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "mouse" || !event.target.closest(".canvas") || event.target.closest("a")) return;
    const drag = new AbortController();
    const { signal } = drag;
    addEventListener("pointermove", (move) => canvas().scrollBy(-move.movementX, -move.movementY), { signal });
    addEventListener("pointerup", () => drag.abort(), { signal });
  });
}
