// A small social site on Feedloom's public API: signing in, publishing and listening.
import { element, find } from "../dom.js";
import { call, guarded, session, signIn } from "./api.js";
import { choices, refresh } from "./feed.js";
import { everyone, showInbox, showPeople } from "./side.js";

const user = find("#user", HTMLSelectElement);
const live = find("#live", HTMLElement);
const composer = find("#composer", HTMLFormElement);
const kind = find("[name=kind]", HTMLSelectElement, composer);
const title = find("[name=title]", HTMLInputElement, composer);
const text = find("[name=text]", HTMLTextAreaElement, composer);

/** @type {EventSource | undefined} */
let stream;

/** An event may regroup or reorder other items, so each is a cue to read the page again. */
async function listen() {
  stream?.close();
  live.textContent = "";
  stream = new EventSource(`${session.path}/stream?${choices()}&token=${session.token}`);
  for (const name of ["activity", "update", "delete", "notification", "reset"]) {
    stream.addEventListener(name, guarded(refresh));
  }
  for (const name of ["notification", "badge", "reset"]) {
    stream.addEventListener(name, guarded(showInbox));
  }
  stream.onerror = () => (live.textContent = "");
  // Reading once more covers what arrived before the stream opened.
  stream.onopen = guarded(async () => {
    await refresh();
    live.textContent = "Live";
  });
  await refresh();
}

/** @param {string} id */
async function become(id) {
  await signIn(id);
  history.replaceState(null, "", `?user=${encodeURIComponent(id)}`);
  await Promise.all([listen(), showPeople(refresh), showInbox()]);
}

/** A plain post needs no plugin. Each other kind goes to its plugin, in that plugin's format. */
function publish() {
  const to = [find("[name=audience]", HTMLSelectElement, composer).value];
  const send = (/** @type {string} */ route, /** @type {object} */ fields) =>
    call("POST", `/v1/${route}`, { actor: session.user, audience: { to }, ...fields });
  const url = `${location.origin}/demo/pictures/${Math.floor(Math.random() * 256)}`;
  switch (kind.value) {
    case "status":
      return send("ingest/status", { text: text.value });
    case "blog":
      return send("ingest/blog", { title: title.value, body: text.value });
    case "photo":
      return send("ingest/photo", { url, caption: text.value });
    default:
      return send("activities", { kind: "post", data: { text: text.value } });
  }
}

composer.onsubmit = guarded(async () => {
  await publish();
  title.value = text.value = "";
  await refresh();
});
kind.onchange = () => {
  title.required = kind.value === "blog";
  title.hidden = !title.required;
};
user.onchange = guarded(() => become(user.value));
find("#view", HTMLElement).onchange = find("#template", HTMLElement).onchange = guarded(listen);

const tabs = find("#panes", HTMLElement).querySelectorAll("button");
for (const tab of tabs) {
  tab.onclick = () => {
    find("#layout", HTMLElement).dataset.pane = tab.dataset.pane;
    for (const other of tabs) other.ariaPressed = String(other === tab);
  };
}

guarded(async () => {
  const first = new URLSearchParams(location.search).get("user") ?? "ann";
  await signIn(first);
  for (const [id, { name = id, data }] of Object.entries(await everyone())) {
    if (!data?.source) user.append(element("option", { value: id }, name));
  }
  user.value = first;
  await become(first);
})();
