// The kill switch, and what operators have done.

import { call } from "./api.js";
import { byId, el, moment, notice, redraw, toolName } from "./dom.js";
import { untrusted } from "./text.js";

const scopeText = ({ agent, user }) => [agent && `agent ${agent}`, user && `user ${user}`].filter(Boolean).join(" for ") || "everything";

async function change(name, scope) {
  notice("switch-error");
  try {
    await call("POST", name, [], scope);
    dispatchEvent(new Event("hashchange")); // polls at once
  } catch (failure) {
    notice("switch-error", `Could not ${name}: ${failure.message}.`);
  }
}

function pauseRow({ agent, user, by, since }, mayResume) {
  const resume = el("button", "Resume");
  resume.onclick = () => change("resume", { agent, user });
  return el("div.pause", el("p.notice.bad", untrusted(`Paused ${scopeText({ agent, user })}, by ${by} at ${moment(since)}`)), mayResume && resume);
}

const verbs = {
  approve: "Approved", reject: "Rejected", issue: "Issued a token", revoke: "Revoked", reset: "Reset history", pause: "Paused", resume: "Resumed",
  config: "Loaded a config", accept: "Accepted a loss", lost: "Part of the log was lost", repair: "The log was repaired", retire: "Old events were retired",
};

function actRow(act) {
  const details = [
    (act.agent || act.user || act.kind === "pause" || act.kind === "resume") && scopeText(act),
    act.resource && toolName(act.resource), act.approval_id && `request ${act.approval_id}`, act.token_id && `token ${act.token_id}`,
    act.detail, act.policy_digest && `policy ${act.policy_digest}`,
  ];
  const outcome = { failed: ", but it failed", unknown: ", perhaps without effect" }[act.outcome] ?? "";
  return el("div.act",
    el("span.muted", moment(act.time)),
    el(act.kind === "lost" ? "strong.notice.bad" : "strong", untrusted((verbs[act.kind] ?? act.kind) + (act.by ? ` by ${act.by}` : "") + outcome)),
    el("span.muted", untrusted(details.filter(Boolean).join(" · "))));
}

// shown is the part of the log that has been read: from the event newest back to the position next.
let shown = { acts: [] };

function showActs() {
  redraw("acts", shown.acts, (acts) => acts.map(actRow));
  byId("older-acts").hidden = !shown.next;
}

export async function refreshControls({ role, status }) {
  const isOperator = role === "operator";
  byId("switch").hidden = !isOperator;
  redraw("pauses", status.pauses, (pauses) => (pauses.length ? pauses.map((pause) => pauseRow(pause, isOperator)) : el("p.muted", "Nothing is paused.")));

  const page = await call("GET", "acts", shown.newest ? [["after", shown.newest]] : []);
  shown = page.joined ? { ...shown, newest: page.newest, acts: [...page.acts, ...shown.acts] } : page;
  showActs();
}

byId("older-acts").onclick = async () => {
  const before = shown.next;
  const page = await call("GET", "acts", [["before", before]]).catch(() => null); // the next poll reports an outage
  if (page && shown.next === before) shown = { ...shown, next: page.next, acts: [...shown.acts, ...page.acts] };
  showActs();
};

byId("switch-scope").onchange = ({ target }) => {
  byId("switch-name").disabled = !target.value;
};

byId("switch").onsubmit = (event) => {
  event.preventDefault();
  const kind = byId("switch-scope").value;
  change("pause", kind ? { [kind]: byId("switch-name").value.trim() } : {});
};
