// Keeps the page up to date. Everything else works without script.
const EVERY_MS = 5000;
const FOCUSABLE = "a, button, summary, input, select, [tabindex]";
let shown = document.querySelector("#page").innerHTML;

const isInUse = () =>
  document.querySelector(":popover-open, input:focus, input:checked") || !getSelection().isCollapsed;
const identity = (element) =>
  [element.closest("[id]").id, element.href, element.form?.getAttribute("action"), element.textContent].join();

function replace(fresh) {
  const page = document.querySelector("#page");
  const focused = page.contains(document.activeElement) && identity(document.activeElement);
  shown = fresh.innerHTML;
  for (const open of page.querySelectorAll("details[open]")) {
    fresh.querySelector(`#${CSS.escape(open.id)}`)?.setAttribute("open", "");
  }
  page.replaceWith(fresh);
  [...fresh.querySelectorAll(FOCUSABLE)].find((element) => identity(element) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  try {
    const answer = await fetch(location.href, { headers: { accept: "text/html" }, signal: AbortSignal.timeout(15000) });
    if (answer.status === 401) return location.reload();
    if (!answer.ok) throw new Error(answer.statusText);
    const fetched = new DOMParser().parseFromString(await answer.text(), "text/html");
    const fresh = fetched.querySelector("#page");
    if (fresh.innerHTML !== shown && !isInUse()) replace(fresh);
    document.title = fetched.title;
    document.querySelector("#offline").hidden = true;
  } catch {
    document.querySelector("#offline").hidden = false;
  }
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, EVERY_MS);
}

setTimeout(keepFresh, EVERY_MS);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
