// The items of the home feed, with what can be done to each.
import { element, find, showAges } from "../dom.js";
import { call, entry, guarded, nameOf, session } from "./api.js";

/**
 * @typedef {object} Item
 * @property {import("./api.js").Activity} activity
 * @property {import("./api.js").Activity} [original]
 * @property {Record<string, number>} counts
 * @property {Record<string, number>} [original_counts]
 * @property {string[]} [reactions]
 * @property {string[]} [original_reactions]
 * @property {{ids: string[]}} [group]
 * @property {string} rendered
 */

const list = find("#feed", HTMLElement);
const more = find("#more", HTMLButtonElement);
const view = find("#view", HTMLSelectElement);
const template = find("#template", HTMLSelectElement);

/** @type {string | null} */
let next = null;
/** Only the latest request's answer is shown. */
let requests = 0;

/** The view and the template, which the page and the stream share. */
export function choices() {
  return `view=${view.value}&template=${template.value}`;
}

/** Shows the first page. Items that are unchanged stay, with their focus and open comments. */
export async function refresh() {
  const [path, request] = [`${session.path}/home?${choices()}`, ++requests];
  const page = await call("GET", path);
  if (request !== requests) return;
  const isSameFeed = list.dataset.path === path;
  const shown = new Map(items().map((item) => [item.dataset.key, item]));
  const wanted = page.items.map((/** @type {Item} */ item) => {
    const kept = isSameFeed ? shown.get(keyOf(item)) : undefined;
    const drawn = kept ?? draw(item);
    if (isSameFeed && !kept) drawn.classList.add("arrived");
    showCounts(drawn, item);
    return drawn;
  });
  for (const item of items()) if (!wanted.includes(item)) item.remove();
  for (const [index, item] of wanted.entries()) {
    if (list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
  }
  list.dataset.path = path;
  find("#request", HTMLElement).textContent = `GET ${path}`;
  leadOnTo(page.next);
}

more.onclick = guarded(async () => {
  const request = ++requests;
  const page = await call("GET", `${list.dataset.path}&cursor=${next}`);
  if (request !== requests) return;
  for (const item of page.items) showCounts(list.appendChild(draw(item)), item);
  leadOnTo(page.next);
});

/** @param {string | null} cursor */
function leadOnTo(cursor) {
  next = cursor;
  more.hidden = cursor === null;
  showAges(list);
}

function items() {
  return [...list.children].filter((item) => item instanceof HTMLElement);
}

/** @param {Item} item */
function keyOf(item) {
  return `${item.activity.id} ${item.rendered}`;
}

/** @param {Item} item */
function draw(item) {
  // Reactions, comments and shares go to what was shared.
  const { id } = item.original ?? item.activity;
  const rendered = element("div", { class: "rendered" });
  // The server has cleaned the HTML of these two. Any other template's output is shown as text.
  if (["web", "desktop"].includes(template.value)) rendered.innerHTML = item.rendered;
  else if (template.value !== "mobile") rendered.append(element("pre", {}, item.rendered));
  else rendered.append(element("pre", {}, JSON.stringify(JSON.parse(item.rendered), null, 2)));

  const actions = element("div", { class: "actions" });
  const drawn = element("li", { class: "item", "data-key": keyOf(item) }, rendered, actions);
  const recount = async () => {
    const { items, reactions } = await call("GET", `/v1/counts?ids=${id}`);
    showCounts(drawn, { counts: items[id] ?? {}, reactions: reactions?.[id] });
  };
  /**
   * @param {string} label
   * @param {(button: HTMLElement) => Promise<unknown>} work
   */
  const action = (label, work) => {
    const button = element("button", { class: `quiet ${label.toLowerCase()}` }, label);
    button.onclick = guarded(() => work(button));
    return actions.appendChild(button);
  };
  action("Like", async (button) => {
    const path = `/v1/activities/${id}/reactions/like/${encodeURIComponent(session.user)}`;
    await call(button.ariaPressed === "true" ? "DELETE" : "PUT", path);
    await recount();
  });
  action("Comment", async (button) => {
    const open = drawn.querySelector(".thread");
    button.ariaExpanded = String(!open);
    if (open) open.remove();
    else await openThread(drawn, id, recount);
  }).ariaExpanded = "false";
  action("Share", async () => {
    await call("POST", "/v1/activities", { actor: session.user, kind: "share", refers_to: id });
    await refresh();
  });
  const isOwn = item.activity.actor === session.user;
  action(isOwn ? "Delete" : "Hide", async () => {
    if (isOwn) await call("DELETE", `/v1/activities/${item.activity.id}`);
    for (const member of isOwn ? [] : (item.group?.ids ?? [item.activity.id])) {
      await call("PUT", `${session.path}/hidden/${member}`);
    }
    await refresh();
  }).classList.add("end");
  return drawn;
}

/**
 * @param {HTMLElement} drawn
 * @param {Omit<Item, "activity" | "rendered">} item
 */
function showCounts(drawn, item) {
  const counts = item.original_counts ?? item.counts;
  const own = item.original_counts ? item.original_reactions : item.reactions;
  const button = (/** @type {string} */ kind) => find(`:scope > .actions > .${kind}`, HTMLElement, drawn);
  for (const kind of ["like", "comment", "share"]) button(kind).dataset.count = `${counts[kind] ?? 0}`;
  button("like").ariaPressed = String(own?.includes("like") ?? false);
}

/**
 * @param {HTMLElement} drawn
 * @param {string} id
 * @param {() => Promise<void>} recount
 */
async function openThread(drawn, id, recount) {
  const path = `/v1/activities/${id}/comments`;
  const comments = element("ul", { class: "plain" });
  const input = element("input", { "aria-label": "Comment", placeholder: "Comment", required: "" });
  const form = element("form", { class: "row" }, input, element("button", {}, "Send"));
  const load = async () => {
    const { items, users } = await call("GET", `${path}?limit=100`);
    const line = (/** @type {{user: string, text: string}} */ { user, text }) =>
      entry(user, users, nameOf(user, users), " ", text);
    comments.replaceChildren(...items.map(line));
  };
  form.onsubmit = guarded(async () => {
    await call("POST", path, { text: input.value });
    form.reset();
    await Promise.all([load(), recount()]);
  });
  drawn.append(element("div", { class: "thread" }, comments, form));
  input.focus();
  await load();
}
