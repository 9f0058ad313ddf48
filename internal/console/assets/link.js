// The page behind a request's link. It shows that one request, and decides nothing until a button is pressed.

import { call, session } from "./api.js";
import { Card } from "./decision.js";
import { byId, notice } from "./dom.js";

let card;

async function refresh() {
  const { now, request } = await call("GET", "request", card?.isWhole || card?.finished ? [["known", ""]] : []);
  if (!card) {
    card = new Card(request, "link");
    byId("held").append(card.node);
  }
  card.update(request, Date.parse(now));
  card.settleIfMoved();
}

function close(failure) {
  if (card?.finished) return;
  card?.node.remove();
  notice("closed", `This request cannot be shown: ${failure.message}.`);
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
    notice("trouble");
  } catch (failure) {
    if (failure.status === 401 || failure.status === 404) return close(failure);
    notice("trouble", `This page is out of date: ${failure.message}. Still trying.`);
  }
  setTimeout(poll, 1000);
}

session.link = location.hash.slice(1) || "none";
addEventListener("hashchange", () => location.reload());
poll();
