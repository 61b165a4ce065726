"""What one caller may learn of another's things. Runs the fixture with `--callers`."""

from __future__ import annotations

import json
from itertools import chain

from registry import contract, need
from utilities import ITEMS, complete, first_cursor, walk
from wire import Http, until

with_callers = contract("http", opened=False, flags=("--callers",))


def become(wire: Http, caller: str) -> None:
    wire.headers = {"Authorization": f"Bearer {caller}-token"}
    wire.open()


@with_callers
def callers_need_a_valid_token(wire: Http) -> None:
    need(until(wire.listening, 30), "the server did not start listening")
    request = wire.request("tools/list")
    for credentials in [{}, {"Authorization": "Bearer nobody-token"}]:
        status = wire.post(json.dumps(request).encode(), wire.headers_for(request) | credentials)
        need(status == 401, f"status {status}")
        need(wire.replies["raw"].getheader("WWW-Authenticate", "").startswith("Bearer"), "no Bearer challenge")


@with_callers
def callers_get_full_pages_of_their_own(wire: Http) -> None:
    become(wire, "guest")
    pages = walk(wire)
    need(sorted(chain.from_iterable(pages)) == ITEMS[::2], "the guest's list is not the even items")
    need([len(page) for page in pages] == [100] * 5, f"page sizes {[len(page) for page in pages]}")
    need(
        not wire.modern or wire.result("resources/list")["cacheScope"] == "private", "a filtered list is marked public"
    )


@with_callers
def callers_cannot_share_a_cursor(wire: Http) -> None:
    become(wire, "owner")
    cursor = first_cursor(wire)
    become(wire, "guest")
    need((code := wire.error_code("resources/list", {"cursor": cursor})) == -32602, f"expected -32602, got {code}")


@with_callers
def callers_cannot_tell_hidden_from_missing(wire: Http) -> None:
    def reply(method: str, key: str, name: str) -> str:
        answer = wire.wait(wire.start(method, {key: name}))
        return json.dumps(answer.get("error") or answer["result"]).replace(name, "NAME")

    become(wire, "guest")
    need(
        reply("resources/read", "uri", "item://0001") == reply("resources/read", "uri", "item://9998"),
        "a hidden resource differs from a missing one",
    )
    need(
        reply("tools/call", "name", "pad_001") == reply("tools/call", "name", "pad_998"),
        "a hidden tool differs from a missing one",
    )
    become(wire, "owner")
    need(wire.result("resources/read", {"uri": "item://0001"})["contents"], "the owner cannot read the item")


@with_callers
def callers_are_offered_only_what_they_may_read(wire: Http) -> None:
    request = complete("00") | {
        "ref": {"type": "ref/resource", "uri": "item://{name}"},
        "argument": {"name": "name", "value": "00"},
    }
    become(wire, "guest")
    got = wire.result("completion/complete", request)["completion"]
    need(sorted(got["values"]) == [f"{n:04}" for n in range(0, 100, 2)], f"offered {got['values'][:4]}...")
    need(got.get("total", 50) == 50, f"total {got.get('total')} counts hidden items")


@contract("http-legacy", opened=False, flags=("--callers",))
def callers_cannot_share_a_session(wire: Http) -> None:
    become(wire, "owner")
    request = wire.request("tools/list")
    status = wire.post(
        json.dumps(request).encode(), wire.headers_for(request) | {"Authorization": "Bearer guest-token"}
    )
    need(status == 404, f"status {status}")
