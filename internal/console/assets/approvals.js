// The requests that wait for a person.
//
// A click must land on the request that was read. So new cards go last, a finished card keeps
// its place while the pointer is over the list, and a card that has just come, moved or
// changed takes no click for a moment.

import { call } from "./api.js";
import { content } from "./card.js";
import { byId, el, setText, signal, untrusted } from "./dom.js";

const settleMillis = 700;
const lingerMillis = 4000;
const list = byId("held");
const cards = new Map();

class Card {
  constructor(request) {
    this.id = request.id;
    this.expires = Date.parse(request.expires);
    this.countdown = el("span.muted");
    this.content = el("div");
    this.status = el("span.signal");
    this.status.role = "status";
    this.reject = el("button.reject", "Reject");
    this.approve = el("button.approve.primary");
    this.reject.onclick = () => this.decide("reject");
    this.approve.onclick = () => this.decide("approve");
    this.node = el("article.panel",
      el("div.heading", el("strong", untrusted(request.agent)), this.countdown),
      el("p.because", "Held: ", untrusted(request.reasons.join("; "))),
      this.content,
      el("footer", this.status, this.reject, this.approve),
    );
    this.node.ariaLabel = `Request ${request.id} from ${request.agent}`;
    this.show(request);
  }

  show(request) {
    this.isWhole = Boolean(request.actions);
    this.content.replaceChildren(content(request));
    setText(this.approve, this.isWhole ? "Approve" : "Approve unseen");
    this.approve.classList.toggle("primary", this.isWhole);
    this.settle();
  }

  // aria-disabled rather than disabled, which would drop the keyboard's focus.
  enable(enabled) {
    this.approve.ariaDisabled = this.reject.ariaDisabled = !enabled;
  }

  settle() {
    this.enable(false);
    clearTimeout(this.settling);
    this.settling = setTimeout(() => this.enable(!this.finished && !this.deciding), settleMillis);
  }

  settleIfMoved() {
    const top = Math.round(this.approve.getBoundingClientRect().top + scrollY);
    if (top !== this.top) this.settle();
    this.top = top;
  }

  async decide(verb) {
    if (this.approve.ariaDisabled === "true") return;
    this.deciding = true;
    this.enable(false);
    try {
      const { status } = await call("POST", verb, [["id", this.id]]);
      this.finish(status === "approved" ? "good" : "bad", status === "approved" ? "Approved" : "Rejected");
    } catch (failure) {
      if (failure.status === 409) this.finish("none", "No longer pending");
      else signal(this.status, "bad", `Not confirmed: ${failure.message}`);
    }
    this.deciding = false;
    this.settle();
  }

  finish(tone, text) {
    this.finished = Date.now();
    this.node.classList.add("finished");
    this.enable(false);
    signal(this.status, tone, text);
  }
}

function settleMoved() {
  for (const card of cards.values()) card.settleIfMoved();
}

new ResizeObserver(settleMoved).observe(document.body);
new ResizeObserver(settleMoved).observe(list);

export async function refreshApprovals(now) {
  const known = [...cards.values()].filter((card) => card.isWhole).map((card) => ["known", card.id]);
  const pending = await call("GET", "approvals", known);
  for (const request of pending) {
    const card = cards.get(request.id);
    if (!card) {
      cards.set(request.id, new Card(request));
      list.append(cards.get(request.id).node);
    } else if (!card.isWhole && request.actions) {
      card.show(request);
    }
  }

  const ids = new Set(pending.map((request) => request.id));
  const isPointedAt = matchMedia("(hover: hover)").matches && list.matches(":hover");
  for (const card of cards.values()) {
    const seconds = Math.max(Math.round((card.expires - now) / 1000), 0);
    if (!card.finished) setText(card.countdown, `expires in ${seconds > 90 ? Math.round(seconds / 60) + " min" : seconds + " s"}`);
    if (!ids.has(card.id) && !card.finished && !card.deciding) card.finish("none", seconds > 1 ? "No longer pending" : "Expired");
    if (card.finished && Date.now() - card.finished > lingerMillis && !isPointedAt) {
      card.node.remove();
      cards.delete(card.id);
    }
  }
  byId("nothing-held").hidden = cards.size > 0;
  byId("waiting-badge").hidden = ids.size === 0;
  setText(byId("waiting-badge"), String(ids.size));
  setText(byId("waiting"), ids.size ? `${ids.size} pending` : "");
  document.title = (ids.size ? `(${ids.size}) ` : "") + "Firma console";
  settleMoved();
}
