"""Publishes three posts as Ann, and prints her follower's home feed two items at a time."""

import os
from collections.abc import Iterator
from typing import TypeVar

from feedloom_client import AuthenticatedClient
from feedloom_client.api.activities import publish_activity
from feedloom_client.api.apps import mint_token
from feedloom_client.api.feeds import get_home
from feedloom_client.api.relations import follow_user
from feedloom_client.models import Item, NewActivity, Problem
from feedloom_client.types import UNSET, Response, Unset

Answer = TypeVar("Answer")


def checked(response: Response[Answer | Problem]) -> Answer:
    answer = response.parsed
    if answer is None or isinstance(answer, Problem):
        raise RuntimeError(f"{response.status_code}: {response.content.decode()}")
    return answer


def home(client: AuthenticatedClient, user: str, after: str) -> Iterator[Item]:
    cursor: str | Unset = UNSET
    while True:
        response = get_home.sync_detailed(
            user, client=client, limit=2, cursor=cursor, feedloom_after=after
        )
        page = checked(response)
        yield from page.items
        if page.next_ is None:
            return
        cursor = page.next_


def main() -> None:
    url = os.environ["FEEDLOOM_URL"]
    backend = AuthenticatedClient(url, token=os.environ["FEEDLOOM_KEY"])

    if problem := follow_user.sync("bob", "ann", client=backend):
        raise RuntimeError(problem.detail)
    position = "0"
    for text in ["one", "two", "three"]:
        # With a foreign_id, sending it again repeats nothing.
        post = {"actor": "ann", "kind": "post", "foreign_id": text, "data": {"text": text}}
        published = publish_activity.sync_detailed(client=backend, body=NewActivity.from_dict(post))
        checked(published)
        position = published.headers["feedloom-position"]

    # A browser or a phone gets a token like this one, and never the key.
    token = checked(mint_token.sync_detailed("bob", client=backend)).token
    for item in home(AuthenticatedClient(url, token=token), "bob", position):
        print(f"{item.activity.actor}: {item.activity.data['text']}")


if __name__ == "__main__":
    main()
