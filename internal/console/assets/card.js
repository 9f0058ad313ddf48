// Lays out a held request for a person to read.

import { el, facts, hasHidden, plural, toolName, untrusted } from "./dom.js";

// A longer value is folded, behind a button that says how much there is.
const foldAt = { characters: 600, lines: 10 };

function value(text) {
  if (text === "") return el("span.muted", "empty");
  const characters = Array.from(text);
  const beginning = characters.slice(0, foldAt.characters).join("").split("\n").slice(0, foldAt.lines).join("\n");
  const shown = untrusted(beginning);
  if (beginning === text) return shown;
  const more = el("button.more", `Show ${plural(characters.length - Array.from(beginning).length, "more character")}`);
  more.onclick = () => {
    shown.replaceWith(untrusted(text));
    more.remove();
  };
  return [shown, more];
}

// The proxy lists "unknown" where it cannot tell whom a call reaches.
const reach = (names) => names?.map((name) => (name === "unknown" ? el("span.tag.doubt", "cannot be told") : el("span.tag", untrusted(name))));

function action(call, fields) {
  const classes = [call.class, ...(call.also ?? [])].join(", ");
  return el("section",
    el("h3.tool", untrusted(toolName(call.resource))),
    el("p.muted", untrusted(classes)),
    el("dl.facts.reach", facts([
      ["To", reach(call.recipients)],
      ["Channels", reach(call.channels)],
      ["Account", call.account && value(call.account)],
      ["User", call.user && value(call.user)],
      ["Request", call.text && value(call.text)],
    ])),
    el("dl.arguments", fields.map((field) => [el("dt", untrusted(field.name)), el("dd", value(field.value))])),
    call.truncated && el("p.notice.warn", "Too large to show whole. Parts are cut short or left out here, and would still be sent."),
  );
}

// content is everything of a request between its heading and its buttons.
export function content(request) {
  if (!request.actions) {
    return el("div.content",
      request.resources.map((resource) => el("h3.tool", untrusted(toolName(resource)))),
      el("p.notice.warn", "Its arguments were lost when the proxy restarted. They return if the agent sends the request again."),
    );
  }
  const texts = request.fields.flat().flatMap((field) => [field.name, field.value]);
  return el("div.content",
    request.actions.length > 1 && el("p.muted", `A batch of ${request.actions.length}, sent whole or not at all.`),
    request.actions.map((call, i) => action(call, request.fields[i])),
    texts.some(hasHidden) && el("p.notice.warn", "It holds invisible or direction-changing characters, shown here by their codes."),
  );
}
