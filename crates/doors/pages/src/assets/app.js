"use strict";
// Pages work without this. It keeps them current, says when it cannot, and counts down.
const REFRESH_MS = 3000;
const REFRESH_TIMEOUT_MS = 30000;
// A page that has heard nothing for this long is stale, even if its last request has not failed yet.
const SILENCE_MS = 12000;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const utc = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 16).replace("T", " ");
const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

// Our own refusals come as pages, so any other status is a proxy's, and says nothing of what happened.
async function load(url, timeoutMs, options) {
  const reply = await fetch(url, { headers: { "x-inline": "1" }, signal: AbortSignal.timeout(timeoutMs), ...options });
  if (!reply.ok) throw new Error(reply.statusText);
  return { reply, page: new DOMParser().parseFromString(await reply.text(), "text/html") };
}

// What the server last sent for each live region. Only a region that has changed is replaced.
const sent = new Map();
const essence = (region) => region.outerHTML.replace(/data-left="\d+">[^<]*/g, "");
const isBusy = (region) => !!region.querySelector("[aria-busy=true]");
const rememberRegions = () => all("[data-live]").forEach((region) => sent.set(region.id, essence(region)));

function replace(old, fresh) {
  const controls = (region) => all("a, button, input, select, textarea", region);
  const identity = (control) => [control.form?.getAttribute("action"), control.name, control.href, control.textContent].join();
  const focused = old.contains(document.activeElement) && identity(document.activeElement);
  const refusals = all("[data-problem]", old);
  sent.set(fresh.id, essence(fresh));
  old.replaceWith(fresh);
  if (refusals.length) fresh.prepend(...refusals);
  restoreDrafts(fresh);
  controls(fresh).find((control) => identity(control) === focused)?.focus({ preventScroll: true });
}

let heardAt = Date.now();
let hasFailed = false;

function showSilence() {
  const banner = document.getElementById("unheard");
  const isStale = hasFailed || Date.now() - heardAt > SILENCE_MS;
  if (!banner || banner.hidden !== isStale) return;
  banner.querySelector("span").textContent = `${utc(heardAt / 1000)} UTC`;
  banner.hidden = !isStale;
  document.body.classList.toggle("unheard", isStale);
}

function update(page) {
  // A page that waits for something has another shape once that has come.
  if (all("[data-reloads]").some((region) => !page.getElementById(region.id))) return location.reload();
  for (const old of all("[data-live]")) {
    const fresh = page.getElementById(old.id);
    if (fresh && !isBusy(old) && essence(fresh) !== sent.get(old.id)) replace(old, fresh);
  }
  const chart = page.getElementById("chart");
  if (chart) document.getElementById("chart")?.update?.(JSON.parse(chart.dataset.chart));
}

let nextRefresh;

async function refresh() {
  nextRefresh = undefined;
  if (!document.hidden) {
    const { page } = await load(location.href, REFRESH_TIMEOUT_MS).catch(() => ({}));
    if (page?.querySelector("[data-problem=UNAUTHORISED]")) return location.reload();
    // Only a whole page has this region.
    hasFailed = !page?.getElementById("stale");
    if (!hasFailed) {
      heardAt = Date.now();
      update(page);
    }
    showSilence();
  }
  nextRefresh = setTimeout(refresh, REFRESH_MS);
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

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-theme-switch]")) switchTheme();
  if (target.closest("[data-dismiss]")) target.closest(".receipt").remove();
});
// A tab that comes back into view does not wait for its turn.
document.addEventListener("visibilitychange", () => {
  if (document.hidden || nextRefresh === undefined) return;
  clearTimeout(nextRefresh);
  refresh();
});
document.addEventListener("DOMContentLoaded", () => {
  rememberRegions();
  restoreDrafts(document);
  goToFault();
  all("[data-chart]").forEach(startChart);
  countDown();
  setInterval(countDown, 500);
  setInterval(showSilence, 500);
  if (document.getElementById("stale")) nextRefresh = setTimeout(refresh, REFRESH_MS);
});
