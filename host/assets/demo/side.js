// The people to follow, and the notifications.
import { element, find } from "../dom.js";
import { call, entry, guarded, nameOf, session } from "./api.js";

/**
 * @typedef {import("./api.js").Users} Users
 * @typedef {{kind: string, actors: string[], actor_count: number, read: boolean}} Notification
 */

/** @type {Record<string, string>} */
const DEEDS = {
  reaction: "reacted to your post",
  comment: "commented on your post",
  share: "shared your post",
  follow: "followed you",
  request: "asked to follow you",
};

/** @returns {Promise<Users>} */
export async function everyone() {
  const { users } = await call("GET", "/v1/users/directory/following?limit=100");
  return Object.fromEntries(Object.entries(users).sort(([one], [other]) => one.localeCompare(other)));
}

/** @param {() => Promise<void>} changed Called after a follow or an unfollow. */
export async function showPeople(changed) {
  const [users, followed] = await Promise.all([
    everyone(),
    call("GET", `${session.path}/following?limit=100`),
  ]);
  const person = (/** @type {string} */ id) => {
    const button = element("button", { "data-user": id });
    const show = (/** @type {boolean} */ follows) => {
      button.ariaPressed = String(follows);
      button.textContent = follows ? "Following" : "Follow";
    };
    show(id in followed.users);
    button.onclick = guarded(async () => {
      const follows = button.ariaPressed !== "true";
      await call(follows ? "PUT" : "DELETE", `${session.path}/following/${encodeURIComponent(id)}`);
      show(follows);
      await changed();
    });
    const line = entry(id, users, nameOf(id, users), element("p", { class: "muted" }, users[id]?.bio ?? ""));
    line.append(button);
    return line;
  };
  const others = Object.keys(users).filter((id) => id !== session.user);
  find("#people", HTMLElement).replaceChildren(...others.map(person));
}

export async function showInbox() {
  const { items, users, unread } = await call("GET", `${session.path}/inbox?limit=8`);
  const line = (/** @type {Notification} */ { kind, actors, actor_count, read }) => {
    const [first = "", second] = actors;
    /** @type {(Node | string)[]} */
    const who = [nameOf(first, users)];
    if (actor_count > 2) who.push(` and ${actor_count - 1} others`);
    else if (second) who.push(" and ", nameOf(second, users));
    const drawn = entry(first, users, ...who, ` ${DEEDS[kind] ?? "wrote to you"}`);
    drawn.classList.toggle("new", !read);
    return drawn;
  };
  find("#inbox", HTMLElement).replaceChildren(...items.map(line));
  for (const badge of document.querySelectorAll(".unread")) badge.textContent = unread || "";
}

find("#mark", HTMLElement).onclick = guarded(async () => {
  await call("POST", `${session.path}/inbox/marks`, { read: "all" });
  await showInbox();
});
