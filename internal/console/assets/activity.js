// The latest requests, with their filters.

import { call } from "./api.js";
import { addOptions, byId, clock, day, decisionNames, el, facts, moment, plural, setText, tinted, toolName, untrusted } from "./dom.js";
import { drawPlot } from "./plot.js";

const list = byId("requests");
let span = "5m";
let paused = false;
let shownFilter = "";
let rows = new Map();

export async function refreshActivity() {
  const filter = ["agent", "decision", "text"].map((name) => [name, byId(name).value.trim()]);
  const activity = await call("GET", "activity", [...filter, ["span", span]]);
  addOptions(byId("agent"), activity.agents);
  drawPlot(activity.plot, activity.decisions);

  if (String(filter) === shownFilter && isStill()) return;
  shownFilter = String(filter);
  const key = (request) => request.seq + request.time;
  rows = new Map(activity.requests.map((request) => [key(request), rows.get(key(request)) ?? row(request)]));
  // Rows that stay are not put in again, which would cost a click or a selection.
  const kept = new Set(rows.values());
  for (const old of [...list.children]) if (!kept.has(old)) old.remove();
  [...kept].forEach((node, i) => node === list.children[i] || list.insertBefore(node, list.children[i] ?? null));
  byId("no-requests").hidden = rows.size > 0;
  setText(byId("no-requests"), filter.some(([, value]) => value) ? "No recent request matches." : "No requests yet. Start an agent with caddy firma run.");
}

// The list stands still while someone is reading a row or moving through it by keyboard.
const isStill = () => paused || list.querySelector("details[open], :focus-visible") !== null;

function showPause() {
  byId("pause").ariaPressed = isStill();
  setText(byId("pause"), isStill() ? "Resume" : "Pause");
}

export function watchFilters(changed) {
  for (const name of ["agent", "decision", "text"]) byId(name).oninput = changed;
  for (const button of byId("span").children) {
    button.onclick = () => {
      span = button.value;
      for (const other of byId("span").children) other.ariaPressed = other === button;
      changed();
    };
  }
  byId("pause").onclick = () => {
    paused = !isStill();
    for (const open of list.querySelectorAll("details[open]")) open.open = false;
    showPause();
    changed();
  };
  for (const type of ["toggle", "focusin", "focusout"]) list.addEventListener(type, showPause, true);
}

function chip({ decision, reason }) {
  const [kind, name] = reason === "approval_pending" ? ["needs_approval", "Held"] : [decision, decisionNames[decision] ?? decision];
  return el("span.decision", tinted("span.chip", kind, name));
}

function why(action) {
  const rules = action.policies?.join(", ");
  return rules && action.reason === "policy_denied" ? rules : (action.reason ?? "").replace("monitor_mode: ", "");
}

function outcome(request) {
  if (request.outcome !== "responded") return (request.outcome ?? "").replace("_", " ");
  const millis = (request.duration_us ?? 0) / 1000;
  return `${request.status ?? "closed"} in ${millis < 10 ? millis.toFixed(1) : Math.round(millis)} ms`;
}

function row(request) {
  const { actions, approval } = request;
  const decisive = actions.find((action) => action.decision === request.decision);
  const isBatch = actions.length > 1;
  const title = request.count ? plural(request.count, "request") : isBatch ? `Batch of ${actions.length}` : untrusted(toolName(decisive.resource));
  const summary = el(
    "summary",
    el("div.columns",
      el("time.muted", day(request.time) || clock(request.time)),
      el("span.who", untrusted(request.agent || "unidentified")),
      el(isBatch || request.count ? "span.tool.plain" : "span.tool", title),
      chip(decisive),
      el("span.detail.muted", untrusted(approval ? `approved by ${approval.by}` : (!isBatch && why(decisive)) || outcome(request))),
    ),
    isBatch && actions.map((action) =>
      el("div.columns.child", el("span.tool", untrusted(toolName(action.resource))), chip(action), el("span.detail.muted", untrusted(why(action)))),
    ),
  );
  const details = el("details", summary);
  details.addEventListener("toggle", () => details.append(particulars(request)), { once: true });
  return details;
}

function particulars(request) {
  const pairs = [
    ["Request", request.id],
    ["Event", String(request.seq)],
    ["Time", moment(request.time)],
    ["Outcome", outcome(request)],
    ["Approved", request.approval && `by ${request.approval.by} at ${moment(request.approval.at)}`],
    ...request.actions.flatMap((action, i) => [
      [request.actions.length > 1 ? `Action ${i + 1}` : "Resource", action.resource],
      ["Class", [action.class, ...(action.also ?? [])].filter(Boolean).join(", ")],
      ["Reason", action.reason],
      ["Rules", action.policies?.join(", ")],
    ]),
  ];
  return el("dl.facts", facts(pairs.map(([name, value]) => [name, value && untrusted(value)])));
}
