// Decisions over time, as stacked bars with their totals.

import { byId, decisionNames, el, fill, moment, number, setText, tinted } from "./dom.js";

const sum = (counts) => counts.reduce((total, count) => total + count, 0);

// ceiling is the next round number, so that the scale seldom changes.
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return [1, 1.5, 2, 3, 4, 6, 8, 10].map((step) => step * magnitude).find((round) => round >= value);
}

export function drawPlot(plot, decisions) {
  const totals = decisions.map((_, kind) => sum(plot.bars.map((bar) => bar[kind])));
  const describe = (counts) => decisions.flatMap((decision, kind) => (counts[kind] ? `${decisionNames[decision]} ${number(counts[kind])}` : [])).join(", ") || "none";
  fill(byId("totals"), decisions.map((decision, kind) =>
    (decision !== "would_deny" || totals[kind] > 0) && el("div", el("dt", tinted("i", decision), decisionNames[decision]), el("dd", number(totals[kind]))),
  ));

  const top = ceiling(Math.max(...plot.bars.map(sum)));
  const start = Date.parse(plot.start);
  const since = plot.since ? Date.parse(plot.since) : 0;
  const bars = byId("bars");
  // The columns are kept, so that a tooltip outlives a refresh.
  if (bars.children.length !== plot.bars.length) fill(bars, plot.bars.map(() => el("div")));
  plot.bars.forEach((counts, i) => {
    const column = bars.children[i];
    const unread = start + (i + 1) * plot.step_ms <= since;
    column.className = unread ? "unread" : "";
    column.title = `${moment(start + i * plot.step_ms)}: ${unread ? "not loaded" : describe(counts)}`;
    fill(column, counts.map((count, kind) => {
      const part = count > 0 && tinted("i", decisions[kind]);
      if (part) part.style.height = `${(100 * count) / top}%`;
      return part;
    }));
  });
  bars.ariaLabel = `Actions since ${moment(start)}: ${describe(totals)}`;
  setText(byId("scale"), `${number(top)} actions in ${plot.step_ms < 60_000 ? plot.step_ms / 1000 + " s" : plot.step_ms / 60_000 + " min"}`);
  setText(byId("plot-start"), moment(start));
  setText(byId("plot-note"), since > start ? `counted from ${moment(since)}` : "");
}
