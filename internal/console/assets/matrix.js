// The matrix of tools by agent: toolkits in sum, or a page of tools once a filter narrows them.

import { filters, linkTo } from "./address.js";
import { call } from "./api.js";
import { addOptions, byId, el, fill, link, notice, number, plural, setOptions, setText, tinted } from "./dom.js";
import { untrusted } from "./text.js";

const prospects = { allowed: "Allowed", limited: "Limited", needs_approval: "Needs approval", depends: "Depends", never: "Never" };

let drawn = "";

export async function refreshMatrix({ mode, policy }) {
  setText(byId("policy"), `${policy.sources.join(", ")}, ${plural(policy.rules, "rule")}${mode === "monitor" ? ", not enforced in monitor mode" : ""}`);
  const query = filters();
  const page = await call("GET", "matrix", [...query]);
  const version = query + JSON.stringify(page, (_, value) => (value?.constructor === Object ? Object.entries(value).sort() : value));
  if (version !== drawn) draw(page, page.total <= page.per_page || query.has("toolkit") || query.has("text"));
  drawn = version;
}

function reasons({ prospect, rules, needs, capability }) {
  const lines = [needs && "on " + needs.join(", "), rules && `${rules.length > 1 ? "rules" : "rule"} ${rules.join(", ")}`, capability].filter(Boolean);
  return lines.length || prospect !== "never" ? lines : ["no rule permits it"];
}

const cell = (each) => el("td", tinted("span.chip", each.prospect, prospects[each.prospect]), reasons(each).map((line) => el("small", untrusted(line))));

function shares(counts) {
  const present = Object.keys(prospects).filter((prospect) => counts[prospect]);
  const bars = present.map((prospect) => {
    const bar = tinted("i", prospect);
    bar.style.flexGrow = counts[prospect];
    return bar;
  });
  return [el("div.shares", bars), el("small", present.map((prospect) => `${number(counts[prospect])} ${prospects[prospect].toLowerCase()}`).join(" · "))];
}

function tableRow(name, cells) {
  const head = el("th", name);
  head.scope = "row";
  return el("tr", head, cells);
}

const toolRow = (tool) =>
  tableRow([el("span.tool", untrusted(tool.slug)), el("small", tool.class), tool.also && el("small", "can also: " + tool.also.join(", "))], tool.cells.map(cell));

const toolkitRow = (group) =>
  tableRow([link(linkTo({ toolkit: group.toolkit, page: "" }), group.toolkit), el("small", plural(group.total, "tool"))], group.counts.map((counts) => el("td", shares(counts))));

function pager({ offset, per_page, total, tools }) {
  const current = offset / per_page + 1;
  return [
    el("span", tools.length ? `${number(offset + 1)}–${number(offset + tools.length)} of ${number(total)}` : ""),
    offset > 0 && link(linkTo({ page: current - 1 }), "Previous"),
    offset + per_page < total && link(linkTo({ page: current + 1 }), "Next"),
  ];
}

function draw(page, listsTools) {
  const { agents, columns, groups } = page;
  setOptions(byId("toolkit"), page.toolkits);
  setOptions(byId("tool-agent"), agents);
  const heads = columns.map((column) => el("th", untrusted(column.name), shares(column.counts)));
  fill(byId("matrix"),
    el("thead", el("tr", el("th", listsTools ? "Tool" : "Toolkit", el("small", `${plural(page.total, "tool")} in ${plural(groups.length, "toolkit")}`)), heads)),
    el("tbody", listsTools ? page.tools.map(toolRow) : groups.map(toolkitRow)),
  );
  byId("matrix").style.setProperty("--agents", columns.length);
  byId("matrix").parentNode.scrollTop = 0;
  byId("no-tools").hidden = page.total > 0;
  fill(byId("tool-pages"), listsTools ? pager(page) : el("span", "Open a toolkit or search to see single tools."));

  const notes = columns.filter((column) => column.policy_only).map(({ name }) => `The config has no block for ${name}, so this is what policy alone would allow. A token may grant less.`);
  if (!filters().has("agent") && agents.length > columns.length) notes.push(`These are ${columns.length} of ${agents.length} agents. Pick any other by name.`);
  notice("tools-note", notes.join(" "));
}

addOptions(byId("prospect"), Object.keys(prospects), (prospect) => prospects[prospect]);
