// The grid has too many cells to tab through, so the arrow keys move among them.

const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

addEventListener("keydown", (event) => {
  const cell = event.target.closest?.(".grid :is(td, th)");
  if (!cell || !STEPS[event.key] || event.altKey) return;
  event.preventDefault();
  const { rows } = cell.closest("table");
  const [down, right] = STEPS[event.key];
  let [row, column] = [cell.parentElement.rowIndex, cell.cellIndex];
  let next;
  do next = rows[(row += down)]?.cells[(column += right)];
  while (next && !next.querySelector("a"));
  next?.querySelector("a").focus();
});

// The latest runs are on the right.
const scroller = document.querySelector(".grid")?.parentElement;
scroller?.scrollTo(scroller.scrollWidth, 0);
