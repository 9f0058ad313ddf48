// Builds the page from nodes. Strings only ever become text.

export const byId = (id) => document.getElementById(id);

// el("span.muted", "text") makes an element. Children that are false, null or undefined are left out.
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  fill(node, ...children);
  return node;
}

// tinted is el in the colour of a decision or an outlook.
export function tinted(selector, kind, ...children) {
  const node = el(selector, children);
  node.dataset.kind = kind;
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
}

// setText leaves an unchanged node alone, so a selection in it survives and a screen reader stays quiet.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// notice shows a message in the element with that id, or hides the element if there is none.
export function notice(id, text = "") {
  byId(id).hidden = !text;
  setText(byId(id), text);
}

const drawn = new Map();

// redraw skips what has not changed, so that its text can be selected.
export function redraw(id, data, build) {
  const text = JSON.stringify(data);
  if (drawn.get(id) !== text) fill(byId(id), build(data));
  drawn.set(id, text);
}

export function link(address, ...children) {
  const node = el("a.link", children);
  node.href = address;
  return node;
}

// An unknown slug may hold slashes, so only the toolkit is cut off.
export const toolName = (resource) => resource.replace(/^composio:\/\/[^/]*\//, "");

export const number = (value) => value.toLocaleString("en");

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export const clock = (time) => clockFormat.format(new Date(time));

// day is empty for today.
export const day = (time) => (new Date(time).toDateString() === new Date().toDateString() ? "" : dayFormat.format(new Date(time)));

export const moment = (time) => `${day(time)} ${clock(time)}`.trim();

// facts turns [name, value] pairs into the inside of a <dl>, and drops those without a value.
export const facts = (pairs) => pairs.filter(([, value]) => value).map(([name, value]) => [el("dt", name), el("dd", value)]);

export function addOptions(select, values, label = (value) => value) {
  const known = new Set(Array.from(select.options, (option) => option.value));
  for (const value of new Set(values)) {
    if (!known.has(value)) select.add(new Option(label(value), value));
  }
}

// setOptions also drops the options that are gone, except the first and the chosen one.
export function setOptions(select, values) {
  for (const option of [...select.options].slice(1)) if (!option.selected && !values.includes(option.value)) option.remove();
  addOptions(select, values);
}

// signal sets a coloured dot and its words.
export function signal(node, tone, text) {
  node.dataset.tone = tone;
  setText(node, text);
}

export const categoryNames = { allow: "Allowed", failed: "Failed", held: "Held", deny: "Denied", abort: "Aborted", would_deny: "Would deny", pass: "Passed" };
