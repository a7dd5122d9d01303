"use strict";
// Pages work without this. It keeps them current, shows a form's refusal in place, and counts down.
const [REFRESH_MS, REFRESH_TIMEOUT_MS, SUBMIT_TIMEOUT_MS] = [3000, 10000, 180000];
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

// Our own refusals come as pages, so any other status is a proxy's, and says nothing of what happened.
async function load(url, timeoutMs, options) {
  const reply = await fetch(url, { headers: { "x-inline": "1" }, signal: AbortSignal.timeout(timeoutMs), ...options });
  if (!reply.ok) throw new Error(reply.statusText);
  return [reply, new DOMParser().parseFromString(await reply.text(), "text/html")];
}

// What the server last sent for each live region. Only a region that has changed is replaced.
const sent = new Map();
const essence = (region) => region.outerHTML.replace(/data-left="\d+">[^<]*/g, "");
const isBusy = (region) => !!region.querySelector("[aria-busy=true]");

function replace(old, fresh) {
  const controls = (region) => all("a, button", region);
  const focused = controls(old).includes(document.activeElement) && document.activeElement.outerHTML;
  const refusals = all("[data-problem]", old);
  sent.set(fresh.id, essence(fresh));
  old.replaceWith(fresh);
  fresh.prepend(...refusals);
  controls(fresh).find((control) => control.outerHTML === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  if (!document.hidden && all("[data-live]").length) {
    const page = await load(location.href, REFRESH_TIMEOUT_MS).then(([, page]) => page, () => null);
    if (page?.querySelector("[data-problem=UNAUTHORISED]")) return location.reload();
    all(".offline").forEach((flag) => (flag.hidden = !!page && !page.querySelector("[data-problem]")));
    for (const old of page ? all("[data-live]") : []) {
      const fresh = page.getElementById(old.id);
      if (fresh && !isBusy(old) && essence(fresh) !== sent.get(old.id)) replace(old, fresh);
    }
    const chart = page?.getElementById("chart");
    if (chart) document.getElementById("chart")?.update?.(JSON.parse(chart.dataset.chart));
  }
  setTimeout(refresh, REFRESH_MS);
}

function countDown() {
  for (const timer of all("[data-left]")) {
    timer.endsAt ??= Date.now() + 1000 * timer.dataset.left;
    const left = Math.round((timer.endsAt - Date.now()) / 1000);
    const [hours, minutes, seconds] = [left / 3600, (left % 3600) / 60, left % 60].map(Math.floor);
    const clock = hours ? `${hours} h ${minutes} min` : `${minutes}:${String(seconds).padStart(2, "0")}`;
    timer.textContent = left > 0 ? `${clock} left` : "expired";
    timer.classList.toggle("down", left <= 10);
  }
}

async function submit(event) {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy === "true" || (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm))) return;
  form.ariaBusy = "true";
  all("[data-problem]").forEach((old) => old.remove());
  try {
    const body = new URLSearchParams(new FormData(form, submitter));
    const [reply, page] = await load(form.getAttribute("action"), SUBMIT_TIMEOUT_MS, { method: "POST", body });
    const refusal = page.querySelector("[data-problem]");
    if (reply.redirected) location.assign(reply.url);
    else if (refusal) (form.closest(".spread") ?? form).before(refusal);
    else document.querySelector("main").replaceWith(page.querySelector("main"));
  } catch {
    const lost = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
    lost.dataset.problem = "NO_REPLY";
    lost.textContent = "No reply came, so this may or may not have happened. Reload the page to see.";
    form.before(lost);
  }
  form.ariaBusy = "false";
}

document.addEventListener("submit", submit);
document.addEventListener("click", (event) => {
  if (!event.target.closest("[data-theme-switch]")) return;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
});
document.addEventListener("DOMContentLoaded", () => {
  all("[data-live]").forEach((region) => sent.set(region.id, essence(region)));
  all("[data-chart]").forEach(startChart);
  countDown();
  setInterval(countDown, 500);
  setTimeout(refresh, REFRESH_MS);
});
