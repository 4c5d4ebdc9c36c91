// Publishes three posts as Ann, and prints her follower's home feed two items at a time.

import createClient, { type Client } from "openapi-fetch";
import type { components, paths } from "./feedloom.js";

type Item = components["schemas"]["Item"];

function connect(credential: string | undefined): Client<paths> {
  const headers = { Authorization: `Bearer ${credential}` };
  return createClient<paths>({ baseUrl: process.env.FEEDLOOM_URL, headers });
}

async function* home(client: Client<paths>, id: string, after?: string): AsyncGenerator<Item> {
  let cursor: string | undefined;
  do {
    const { data: page, error } = await client.GET("/v1/users/{id}/home", {
      params: { path: { id }, query: { limit: 2, cursor }, header: { "Feedloom-After": after } },
    });
    if (error) throw new Error(error.detail);
    yield* page.items;
    cursor = page.next ?? undefined;
  } while (cursor);
}

const backend = connect(process.env.FEEDLOOM_KEY);

const followed = await backend.PUT("/v1/users/{id}/following/{target}", {
  params: { path: { id: "bob", target: "ann" } },
});
if (followed.error) throw new Error(followed.error.detail);

let position: string | undefined;
for (const text of ["one", "two", "three"]) {
  // With a foreign_id, sending it again repeats nothing.
  const { error, response } = await backend.POST("/v1/activities", {
    body: { actor: "ann", kind: "post", foreign_id: text, data: { text } },
  });
  if (error) throw new Error(error.detail);
  position = response.headers.get("Feedloom-Position") ?? undefined;
}

// A browser or a phone gets a token like this one, and never the key.
const minted = await backend.POST("/v1/users/{id}/tokens", { params: { path: { id: "bob" } } });
if (minted.error) throw new Error(minted.error.detail);
for await (const { activity } of home(connect(minted.data.token), "bob", position)) {
  console.log(`${activity.actor}: ${String(activity.data.text)}`);
}
