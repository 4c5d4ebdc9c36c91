// The public API, as the signed-in user.
import { element, find } from "../dom.js";

/**
 * @typedef {{name?: string, avatar?: string, bio?: string, data?: {source?: boolean}}} Profile
 * @typedef {Record<string, Profile>} Users
 * @typedef {{id: string, actor: string, kind: string, data: {title?: unknown, text?: unknown}}} Activity
 */

export const session = { user: "", token: "", path: "" };

/**
 * Only the demo has this route. A real site's backend mints the token.
 * @param {string} user
 */
export async function signIn(user) {
  const id = encodeURIComponent(user);
  const { token } = await call("POST", `/demo/tokens/${id}`);
  Object.assign(session, { user, token, path: `/v1/users/${id}` });
  // The public pages look for it here.
  localStorage.setItem("feedloom.token", token);
}

/** The latest write, which reads wait for. */
let position = "0";

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${session.token}`, "Feedloom-After": position };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  position = response.headers.get("Feedloom-Position") ?? position;
  const answer = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/**
 * A listener that shows its failure to the user.
 * @param {() => Promise<unknown>} work
 */
export function guarded(work) {
  return (/** @type {Event | undefined} */ event = undefined) => {
    event?.preventDefault();
    const problem = find("#problem", HTMLElement);
    if (!(event instanceof MessageEvent)) problem.textContent = "";
    work().catch((error) => (problem.textContent = error.message));
  };
}

/**
 * A user's picture, then some lines about them.
 * @param {string} id
 * @param {Users} users
 * @param {...(Node | string)} lines
 */
export function entry(id, users, ...lines) {
  const { avatar, name = id } = users[id] ?? {};
  const picture = avatar?.startsWith("http")
    ? element("img", { class: "avatar", src: avatar, alt: "" })
    : element("span", { class: "avatar", "aria-hidden": "true" }, name.slice(0, 1).toUpperCase());
  return element("li", { class: "entry" }, picture, element("div", {}, ...lines));
}

/**
 * @param {string} id
 * @param {Users} users
 */
export function nameOf(id, users) {
  return element("strong", {}, users[id]?.name ?? id);
}
