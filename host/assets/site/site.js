// A public page is the same for everyone. This adds the counts, and the visitor's own likes if
// the site has left their user token in local storage.
import { element, find, showAges } from "../dom.js";

/** @typedef {{items: Record<string, Record<string, number>>, reactions?: Record<string, string[]>}} Counts */

const items = [...document.querySelectorAll("li")].filter((item) => item.dataset.id);
const ids = items.map((item) => item.dataset.id).join(",");
const token = localStorage.getItem("feedloom.token");
const headers = { Authorization: `Bearer ${token}` };

/** A token's payload names its user. */
function visitor() {
  const payload = (token?.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
  const bytes = Uint8Array.from(atob(payload), (byte) => byte.charCodeAt(0));
  return JSON.parse(new TextDecoder().decode(bytes)).sub;
}

/** @param {string} after The position of the visitor's latest write. */
async function showCounts(after) {
  const own = token
    ? await fetch(`/v1/counts?ids=${ids}`, { headers: { ...headers, "Feedloom-After": after } })
    : null;
  const response = own?.ok ? own : await fetch(`/counts?ids=${ids}`);
  if (!response.ok) return;
  /** @type {Counts} */
  const counts = await response.json();
  for (const item of items) {
    const id = item.dataset.id ?? "";
    if (!item.querySelector(":scope > .actions > .like")) addButtons(item, id);
    const button = (/** @type {string} */ kind) =>
      find(`:scope > .actions > .${kind}`, HTMLButtonElement, item);
    for (const kind of ["like", "comment", "share"]) {
      button(kind).dataset.count = `${counts.items[id]?.[kind] ?? 0}`;
      button(kind).hidden = kind !== "like" && !counts.items[id]?.[kind];
    }
    button("like").disabled = !own?.ok;
    button("like").ariaPressed = String(counts.reactions?.[id]?.includes("like") ?? false);
  }
}

/**
 * @param {HTMLElement} item
 * @param {string} id
 */
function addButtons(item, id) {
  const button = (/** @type {string} */ kind, /** @type {string} */ label) =>
    element("button", { class: `quiet ${kind}`, disabled: "" }, label);
  const like = button("like", "Like");
  like.onclick = async () => {
    const path = `/v1/activities/${id}/reactions/like/${encodeURIComponent(visitor())}`;
    const response = await fetch(path, { method: like.ariaPressed === "true" ? "DELETE" : "PUT", headers });
    await showCounts(response.headers.get("Feedloom-Position") ?? "0");
  };
  const actions = find(":scope > .actions", HTMLElement, item);
  actions.prepend(like, button("comment", "Comments"), button("share", "Shares"));
}

showAges(document);
if (ids) await showCounts("0");
