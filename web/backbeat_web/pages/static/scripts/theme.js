// Loaded before the page is painted, so that a chosen theme never flashes the other.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

addEventListener("click", (event) => {
  if (!event.target.closest("[data-switch-theme]")) return;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = system === "dark" ? "light" : "dark";
  // Switching back means following the system again.
  const theme = document.documentElement.dataset.theme === other ? "" : other;
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
});
