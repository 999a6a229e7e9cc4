"use strict";
// The server draws every page. This follows a run in progress, marks the graph's node and sends forks.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function markNode(name) {
  for (const node of all("svg .node")) node.classList.toggle("current", node.dataset.node === name);
}

for (const kind of ["focusin", "mouseover"]) {
  document.addEventListener(kind, (event) => {
    const turn = event.target.closest(".turn");
    if (turn) markNode(turn.dataset.node);
  });
}

document.addEventListener("change", (event) => {
  if (event.target.matches(".filters select, .filters [type=checkbox]")) event.target.form.submit();
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.closest(".fork")) return;
  event.preventDefault();
  const [button, output] = all("button, output", form);
  button.disabled = true;
  output.textContent = "Asking the model…";
  try {
    const response = await fetch("fork", { method: "POST", body: new URLSearchParams(new FormData(form)) });
    const text = await response.text();
    output.textContent = response.ok ? "" : text;
    if (response.ok) location.assign(text);
  } catch {
    output.textContent = "The viewer has stopped.";
  }
  button.disabled = false;
});

// Replacing the page would lose an edit, or text that is being copied.
const isBusy = () => document.querySelector(".fork[open]") || !getSelection().isCollapsed;

async function refresh() {
  const stamp = await (await fetch("progress")).text();
  if (stamp === document.querySelector("nav").dataset.stamp || isBusy()) return;
  const response = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || isBusy()) return;
  for (const details of all("details[id]")) fresh.getElementById(details.id)?.toggleAttribute("open", details.open);
  for (const part of all("[data-live]")) part.replaceWith(fresh.querySelector(`[data-live="${part.dataset.live}"]`));
}

async function follow() {
  const started = performance.now();
  if (!document.hidden) {
    await refresh().catch(() => {
      document.getElementById("progress").textContent = "The viewer has stopped.";
    });
  }
  // Slow figures are asked for less often, which leaves the processor to the run.
  setTimeout(follow, Math.max(1000, 5 * (performance.now() - started)));
}

setTimeout(follow, 1000);
