// The matrix of tools by agent.

import { call, session } from "./api.js";
import { addOptions, byId, el, fill, plural, setText, tinted, untrusted } from "./dom.js";

const prospects = { allowed: "Allowed", limited: "Limited", needs_approval: "Needs approval", depends: "Depends", never: "Never" };
const staleMillis = 15_000;

let grid;
let fetched = { version: "", at: 0, text: "" };

export async function refreshMatrix({ mode, policy, catalog, agents }) {
  setText(byId("policy"), `${policy.sources.join(", ")}, ${plural(policy.rules, "rule")}${mode === "monitor" ? ", not enforced in monitor mode" : ""}`);
  const version = String([session.proxy, policy.digest, catalog.digest, agents]);
  if (version === fetched.version && Date.now() - fetched.at < staleMillis) return;
  grid = await call("GET", "matrix");
  const text = JSON.stringify(grid);
  addOptions(byId("toolkit"), grid.tools.map((tool) => tool.toolkit));
  if (text !== fetched.text) draw();
  fetched = { version, at: Date.now(), text };
}

function reason(cell) {
  if (cell.prospect === "allowed") return "";
  if (cell.prospect === "never" && cell.capability) return "not granted";
  if (cell.prospect === "depends") return "on " + (cell.needs ?? ["the call"]).join(", ");
  return cell.rules?.join(", ") ?? "nothing permits it";
}

function cellNode(cell) {
  const node = el("td", tinted("span.chip", cell.prospect, prospects[cell.prospect]), el("small", untrusted(reason(cell))));
  node.title = [cell.rules && "Rules: " + cell.rules.join(", "), cell.capability].filter(Boolean).join("\n");
  return node;
}

function heading(agent) {
  const shares = Object.keys(prospects).map((prospect) => {
    const count = agent.cells.filter((cell) => cell.prospect === prospect).length;
    const share = tinted("i", prospect);
    share.style.flexGrow = count;
    share.title = `${prospects[prospect]}: ${count}`;
    return share;
  });
  const reachable = agent.cells.filter((cell) => cell.prospect !== "never").length;
  const note = `${reachable} of ${agent.cells.length} tools${agent.policy_only ? ", by policy alone" : ""}`;
  return el("th", untrusted(agent.name), el("small", note), el("div.shares", shares));
}

function draw() {
  if (!grid) return;
  const [text, toolkit, prospect] = ["tool-text", "toolkit", "prospect"].map((id) => byId(id).value.trim().toLowerCase());
  const rows = grid.tools.flatMap((tool, i) => {
    const cells = grid.agents.map((agent) => agent.cells[i]);
    const words = [tool.slug, tool.class, ...cells.flatMap((cell) => cell.rules ?? [])].join(" ").toLowerCase();
    if (!words.includes(text) || (toolkit && tool.toolkit !== toolkit) || (prospect && !cells.some((cell) => cell.prospect === prospect))) return [];
    const name = el("th", el("span.tool", untrusted(tool.slug)), el("small", tool.class));
    name.scope = "row";
    return el("tr", name, cells.map(cellNode));
  });
  fill(byId("matrix"), el("thead", el("tr", el("th", "Tool", el("small", `${rows.length} shown`)), grid.agents.map(heading))), el("tbody", rows));
  byId("matrix").style.setProperty("--agents", grid.agents.length);
  byId("no-tools").hidden = rows.length > 0;
}

addOptions(byId("prospect"), Object.keys(prospects), (prospect) => prospects[prospect]);
for (const id of ["tool-text", "toolkit", "prospect"]) byId(id).oninput = draw;
