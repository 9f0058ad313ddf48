// Signs in, switches views, and polls while the page is visible.

import { currentView, showFilters } from "./address.js";
import { call, session } from "./api.js";
import { addOptions, byId, notice, setText, signal } from "./dom.js";
import { refreshActivity, watchActivity } from "./activity.js";
import { refreshApprovals } from "./approvals.js";
import { refreshControls } from "./controls.js";
import { showLog } from "./log.js";
import { refreshMatrix } from "./matrix.js";
import { refreshPlot } from "./plot.js";

let timer;
let polling = false;
let wanted = false;
// The first poll goes out with or without a token, since the site may have a login of its own.
let needsToken = false;

// poll does nothing in a hidden page, because listing approvals tells the proxy that someone is watching.
async function poll() {
  clearTimeout(timer);
  wanted = polling;
  if (polling || document.hidden || (needsToken && !session.token)) return;
  polling = true;
  try {
    await refresh();
    notice("trouble");
  } catch (failure) {
    report(failure);
  }
  polling = false;
  timer = setTimeout(poll, wanted ? 0 : 1000);
}

async function refresh() {
  const overview = await call("GET", "overview");
  showSignedIn(true);
  showHeader(overview);
  showLog(overview);
  const view = currentView();
  const results = await Promise.allSettled([
    refreshApprovals(Date.parse(overview.now), overview.role),
    view === "activity" && refreshActivity(),
    view === "activity" && refreshPlot(),
    view === "controls" && refreshControls(overview),
    view === "tools" && refreshMatrix(overview.status),
  ]);
  const failed = results.find((result) => result.status === "rejected");
  if (failed) throw failed.reason;
}

function report(failure) {
  const isFirstVisit = failure.status === 401 && !session.token;
  if (failure.status === 401) {
    session.token = "";
    needsToken = true;
  }
  if (failure.status === 401 || byId("app").hidden) {
    showSignedIn(false);
    notice("sign-in-error", isFirstVisit ? "" : `Not signed in: ${failure.message}.`);
    return;
  }
  notice("trouble", failure.status === 400 ? `Check the filters: ${failure.message}.` : `This page is out of date: ${failure.message}. Still trying.`);
}

function showSignedIn(signedIn) {
  const opensForm = !signedIn && byId("sign-in").hidden;
  byId("app").hidden = !signedIn;
  byId("sign-in").hidden = signedIn;
  if (opensForm) byId("token").focus();
}

function showHeader({ name, role, proxies, status }) {
  setText(byId("name"), session.token ? name : `${name} (${role})`);
  byId("sign-out").hidden = !session.token;
  if (status.pauses.some(({ agent, user }) => !agent && !user)) signal(byId("mode"), "bad", "Paused");
  else if (status.pauses.length) signal(byId("mode"), "warn", status.mode === "monitor" ? "Monitoring, partly paused" : "Partly paused");
  else if (status.mode === "monitor") signal(byId("mode"), "warn", "Monitoring only");
  else signal(byId("mode"), "good", "Enforcing");
  addOptions(byId("proxy"), proxies);
  byId("proxy").hidden = byId("proxy").options.length < 2;
}

function navigate() {
  const token = location.hash.startsWith("#token=") && new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token) {
    session.token = token;
    history.replaceState(null, "", location.pathname);
  }
  for (const tab of document.querySelectorAll("nav a")) {
    const isCurrent = tab.hash === "#" + currentView();
    document.querySelector(tab.hash + "-view").hidden = !isCurrent;
    tab.ariaCurrent = isCurrent ? "page" : null;
  }
  showFilters();
  poll();
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme ?? "";
  const dark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  byId("theme").value = dark ? "light" : "dark";
  setText(byId("theme"), dark ? "Light" : "Dark");
}

byId("theme").onclick = ({ target }) => {
  localStorage.setItem("theme", target.value);
  setTheme(target.value);
};
matchMedia("(prefers-color-scheme: dark)").onchange = () => setTheme(localStorage.getItem("theme"));

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  session.token = byId("token").value.trim().replace(/^.*#token=/, "");
  byId("token").value = "";
  poll();
};
byId("sign-out").onclick = () => {
  session.token = "";
  location.reload();
};
byId("proxy").onchange = ({ target }) => {
  session.proxy = target.value;
  poll();
};
document.addEventListener("keydown", (event) => {
  const search = document.querySelector(".view:not([hidden]) input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input")) {
    event.preventDefault();
    search.focus();
  }
});
document.addEventListener("visibilitychange", poll);
addEventListener("hashchange", navigate);

watchActivity(poll);
setTheme(localStorage.getItem("theme"));
navigate();
