"""The utility contracts, as a client sees them. Each name starts with its family."""

from __future__ import annotations

import base64
import json
import os
import signal
import tempfile
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from registry import contract, need
from wire import META, Http, Json, Stdio, Wire, same, until

LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
ITEMS = [f"item://{n:04}" for n in range(1000)]
SECRET = "Zq7" + "xK2m" * 4  # Made up; stands for any credential.


def values(wire: Wire) -> list[float]:
    return [notice["progress"] for notice in wire.notices("progress")]


def everything_seen(wire: Wire) -> str:
    return json.dumps([message for _, message in wire.seen], ensure_ascii=False)


def still_serving(wire: Wire) -> None:
    need(wire.text("echo", {"text": "alive"}) == "alive", "the next request was not served")


# Progress


@contract()
def progress_is_opt_in(wire: Wire) -> None:
    still_serving(wire)
    need(not values(wire), "progress was sent without a token")


@contract()
def progress_token_returns_verbatim(wire: Wire) -> None:
    for token in ["abc", 7, "7", 0, "", "grüße ✓", 2**53 - 1]:
        wire.seen.clear()
        wire.tool("echo", {"text": "x"}, token)
        got = [notice["progressToken"] for notice in wire.notices("progress")]
        need(len(got) == 2 and all(same(g, token) for g in got), f"token {token!r} came back as {got!r}")


@contract()
def progress_arrives_while_working(wire: Wire) -> None:
    id = wire.start_tool("report", {"values": [1, 2], "pause_ms": 400}, "t")
    need(until(lambda: values(wire), 2) and not wire.answer(id), "the first update did not arrive before the result")
    wire.wait(id)
    need(values(wire) == [1, 2], f"expected 1, 2; got {values(wire)}")
    need(
        all("total" not in n and "message" not in n for n in wire.notices("progress")),
        "an absent total or message was sent",
    )


@contract()
def progress_only_increases(wire: Wire) -> None:
    wire.tool("report", {"values": [1, 3, 2, 3, 5], "pause_ms": 120}, "t")
    need(values(wire) == [1, 3, 5], f"expected 1, 3, 5; got {values(wire)}")


@contract()
def progress_flood_is_coalesced(wire: Wire) -> None:
    began = time.monotonic()
    id = wire.start_tool("flood", {"count": 20_000}, "t")
    wire.wait(id, 30)
    got = values(wire)
    need(len(got) <= 20 + 50 * (time.monotonic() - began), f"{len(got)} notifications for one call")
    need(got and got[-1] == 20_000, f"the last value was lost; saw {got[-1:]}")
    need(wire.place_of_answer(id) == len(wire.seen) - 1, "an update followed the response")


@contract()
def progress_stops_at_the_response(wire: Wire) -> None:
    wire.tool("late", token="t")
    need(not until(lambda: values(wire), 0.6), "progress was sent after the response")


@contract()
def progress_message_is_safe_to_display(wire: Wire) -> None:
    message = f"\x1b[2Jfetching https://ada:{SECRET}@db.example/x"
    wire.tool("report", {"values": [1], "pause_ms": 0, "message": message}, "t")
    got = wire.notices("progress")[0]["message"]
    need("fetching" in got and "\x1b" not in got and SECRET not in got, f"sent {got!r}")


# Logging


@contract("modern")
def logging_is_opt_in_per_request(wire: Wire) -> None:
    wire.wait(wire.start("tools/call", {"name": "echo", "arguments": {"text": "x"}}, {META + "logLevel": "debug"}))
    need(len(wire.notices("message")) == 1, "an opted-in request did not get its one message")
    wire.tool("log", {"level": "emergency", "data": "x"})
    need(len(wire.notices("message")) == 1, "a request without logLevel got a message")


@contract()
def logging_filters_by_level(wire: Wire) -> None:
    for floor in ("debug", "warning", "emergency"):
        wire.log_at(floor)
        wire.seen.clear()
        for level in LEVELS:
            wire.tool("log", {"level": level, "data": {"n": 1}})
        time.sleep(0.1)
        got = wire.notices("message")
        need([n["level"] for n in got] == LEVELS[LEVELS.index(floor) :], f"at {floor}: {[n['level'] for n in got]}")
        need(all(n.get("logger") == "fixture" for n in got), "the logger name was lost")


@contract()
def logging_rejects_an_unknown_level(wire: Wire) -> None:
    if wire.modern:
        code = wire.error_code("tools/call", {"name": "echo", "arguments": {"text": "x"}}, {META + "logLevel": "loud"})
    else:
        code = wire.error_code("logging/setLevel", {"level": "loud"})
    need(code == -32602, f"expected -32602, got {code}")


@contract()
def logging_redacts_secrets(wire: Wire) -> None:
    wire.log_at("debug")
    for data in [
        {"user": "ada", "password": SECRET},
        {"user": "ada", "request": {"headers": [{"Authorization": SECRET}]}},
        f"ada sent Bearer {SECRET}",
        f"ada could not reach postgres://app:{SECRET}@db.example/shop",
        f"ada got https://api.example/v1?page=2&api_key={SECRET}",
    ]:
        wire.seen.clear()
        wire.tool("log", {"level": "info", "data": data})
        until(lambda: wire.notices("message"), 0.3)
        need(SECRET not in everything_seen(wire), f"sent as it was: {json.dumps(data).replace(SECRET, 'SECRET')}")
        need("ada" in everything_seen(wire), "the rest of the message was lost")


@contract()
def logging_leaves_ordinary_text_alone(wire: Wire) -> None:
    wire.log_at("debug")
    text = "commit 3f786850e387550fdab836ed7e6dc881de23001b used 512 tokens; see https://docs.example/a?page=2"
    wire.tool("log", {"level": "info", "data": {"note": text, "max_tokens": 512, "key": "colour"}})
    until(lambda: wire.notices("message"), 0.3)
    need(
        all(part in everything_seen(wire) for part in (text, '"max_tokens": 512', "colour")),
        f"got {wire.notices('message')}",
    )


@contract()
def logging_flood_is_bounded(wire: Wire) -> None:
    wire.log_at("debug")
    began = time.monotonic()
    wire.tool("chatter", {"count": 20_000}, seconds=30)
    most = 1100 + 100 * (time.monotonic() - began)
    time.sleep(0.3)
    need(100 <= (count := len(wire.notices("message"))) <= most, f"{count} messages for one call")
    need("drop" in everything_seen(wire).lower(), "no message says that others were dropped")


@contract("modern")
def logging_stops_at_the_response(wire: Wire) -> None:
    wire.log_at("debug")
    still_serving(wire)
    need(until(lambda: wire.notices("message"), 0.3), "the server does not log at all")
    wire.tool("late")
    need(not until(lambda: len(wire.notices("message")) > 1, 0.6), "a message was sent after the response")


@contract()
def logging_keeps_backend_errors_from_the_client(wire: Wire) -> None:
    answer = wire.tool("fail", {"message": "no relation payroll_2026 on db-7.internal"})
    need("error" in answer or answer["result"].get("isError"), "the failure was reported as a success")
    need("payroll_2026" not in everything_seen(wire), "the backend's error text reached the client")
    need(until(lambda: "payroll_2026" in wire.stderr(), 1), "the operator cannot see the error on stderr")


@contract("stdio")
def logging_keeps_stdout_for_the_protocol(wire: Wire) -> None:
    id = wire.start_tool("noisy")
    until(lambda: wire.junk or wire.answer(id), 5)
    need(not wire.junk, f"stdout carried {wire.junk[:1]}")
    wire.wait(id)
    need(until(lambda: "stray text" in wire.stderr(), 1), "the stray text did not go to stderr")


# Cancellation


def cancel_once_started(wire: Wire, tool: str, id: object = None) -> None:
    id = wire.start_tool(tool, {"ms": 900}, id=id)
    need(until(lambda: wire.stats()["started"] == 1, 5), "the handler never started")
    wire.cancel(id)
    time.sleep(1.2)
    need(wire.stats()["finished"] == 0, "the handler ran to its end")
    # A legacy POST has to end somehow, and an error is a fair way to end it.
    closes_a_post = isinstance(wire, Http) and not wire.modern and "error" in (wire.answer(id) or {})
    need(wire.answer(id) is None or closes_a_post, "the cancelled request was answered")


@contract()
def cancel_stops_an_async_handler(wire: Wire) -> None:
    cancel_once_started(wire, "sleep", id=0)


@contract()
def cancel_stops_a_blocking_handler(wire: Wire) -> None:
    cancel_once_started(wire, "spin", id="job")


def running(pid: int) -> bool:
    try:
        with Path(f"/proc/{pid}/stat").open() as stat:
            return stat.read().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def child_dies_after(wire: Wire, event: Callable[[Any], object], seconds: float) -> None:
    with tempfile.NamedTemporaryFile("r") as file:
        id = wire.start_tool("child", {"pid_file": file.name})
        need(line := until(file.read, 5), "the child never started")
    event(id)
    if not until(lambda: not running(int(line)), seconds):
        os.kill(int(line), signal.SIGKILL)
        need(False, "the child's own child is still running")


@contract()
def cancel_ends_the_process_tree(wire: Wire) -> None:
    child_dies_after(wire, wire.cancel, 3)


@contract("stdio")
def cancel_silences_the_request(wire: Wire) -> None:
    id = wire.start_tool("report", {"values": list(range(1, 16)), "pause_ms": 100}, "t")
    need(until(lambda: values(wire), 2), "no progress")
    wire.cancel(id)
    time.sleep(0.25)
    count = len(wire.seen)
    need(not until(lambda: len(wire.seen) > count, 1.6), "messages went on after the cancellation")


@contract("stdio")
def cancel_ignores_what_it_cannot_match(wire: Wire) -> None:
    id = wire.start_tool("sleep", {"ms": 400}, id=5)
    for params in [{"requestId": 6}, {"requestId": "5"}, {"requestId": {"a": 1}}, {"requestId": None}, {}, None]:
        wire.notify("notifications/cancelled", params)
    need("result" in wire.wait(id, 3), "another request's cancellation hit this one")
    wire.cancel(id)
    still_serving(wire)
    need(not any("error" in m for _, m in wire.seen), "a notification was answered")


# Ping


@contract("legacy")
def ping_is_answered_while_busy(wire: Wire) -> None:
    for _ in range(4):
        wire.start_tool("spin", {"ms": 1500})
    time.sleep(0.1)
    need(wire.result("ping", seconds=0.7) == {}, "the result was not empty")


@contract("stdio-legacy", opened=False)
def ping_works_before_initialize(wire: Wire) -> None:
    need(wire.result("ping", seconds=30) == {}, "the result was not empty")
    wire.open()
    still_serving(wire)


# Pagination


def walk(wire: Wire, between: Callable[[list[str]], None] = lambda page: None) -> list[list[str]]:
    pages: list[list[str]] = []
    params: Json = {}
    while len(pages) < 200:
        result = wire.result("resources/list", params)
        pages.append([resource["uri"] for resource in result["resources"]])
        if result.get("nextCursor") is None:
            break
        params = {"cursor": result["nextCursor"]}
        between(pages[-1])
    return pages


def first_cursor(wire: Wire) -> str:
    need((cursor := wire.result("resources/list").get("nextCursor")) is not None, "1,000 resources came as one page")
    return str(cursor)


@contract()
def pages_cover_the_list_once(wire: Wire) -> None:
    pages = walk(wire)
    need(len(pages) > 1, "1,000 resources came as one page")
    need(sorted(chain.from_iterable(pages)) == ITEMS, "items were lost or repeated")
    again = {"cursor": first_cursor(wire)}
    need(
        wire.result("resources/list", again)["resources"] == wire.result("resources/list", again)["resources"],
        "a repeated cursor gave another page",
    )


@contract()
def pages_survive_insertion_and_deletion(wire: Wire) -> None:
    def churn(page: list[str]) -> None:
        for uri in (page[0], page[-1]):
            wire.text("remove_item", {"name": uri.removeprefix("item://")})
        wire.text("add_item", {"name": "0000-" + page[1].removeprefix("item://")})

    first_cursor(wire)
    got = [uri for uri in list(chain.from_iterable(walk(wire, churn))) if "-" not in uri]
    need(sorted(got) == ITEMS, f"{len(set(ITEMS) - set(got))} items lost, {len(got) - len(set(got))} repeated")


@contract()
def pages_refuse_a_changed_cursor(wire: Wire) -> None:
    cursor = first_cursor(wire)
    changed = [
        cursor[:i] + ("2" if cursor[i] == "1" else "1") + cursor[i + 1 :]
        for i in range(0, len(cursor) - 1, max(1, len(cursor) // 24))
    ]
    for bad in [*changed, cursor[:-2], "page-2", base64.b64encode(b'{"o": 7}').decode()]:
        need(
            (code := wire.error_code("resources/list", {"cursor": bad})) == -32602,
            f"cursor {bad!r}: expected -32602, got {code}",
        )


@contract()
def pages_bind_a_cursor_to_its_list(wire: Wire) -> None:
    code = wire.error_code("tools/list", {"cursor": first_cursor(wire)})
    need(code == -32602, f"a resources cursor on tools/list: expected -32602, got {code}")


@contract()
def pages_keep_the_position_secret(wire: Wire) -> None:
    cursor = first_cursor(wire)
    parts = [part for part in cursor.replace("=", "").split(".") if len(part) % 4 != 1]
    readable = b" ".join([cursor.encode(), *(base64.urlsafe_b64decode(part + "==") for part in parts)])
    need(
        len(cursor) >= 22 and not any(key in readable for key in (b"item:", b"0099", b"0100", b": 100", b":100")),
        f"the cursor reads as {readable[:80]!r}",
    )


# Completion


def complete(value: str, prompt: str = "review") -> Json:
    return {"ref": {"type": "ref/prompt", "name": prompt}, "argument": {"name": "language", "value": value}}


@contract()
def completion_is_bounded(wire: Wire) -> None:
    got = wire.result("completion/complete", complete("lang"))["completion"]
    need(
        (len(got["values"]), got.get("total"), got.get("hasMore")) == (100, 500, True),
        f"{len(got['values'])} values, total {got.get('total')}, hasMore {got.get('hasMore')}",
    )
    got = wire.result("completion/complete", complete("lang49"))["completion"]
    need(len(got["values"]) == 10 and not got.get("hasMore"), f"a narrow prefix gave {len(got['values'])} values")


@contract()
def completion_rejects_an_unknown_prompt(wire: Wire) -> None:
    need(
        (code := wire.error_code("completion/complete", complete("", "missing"))) == -32602,
        f"expected -32602, got {code}",
    )


# Transport


@contract()
def transport_survives_a_panic(wire: Wire) -> None:
    answer = wire.tool("panic", seconds=4)
    need("error" in answer or answer["result"].get("isError"), "a panic was reported as a success")
    still_serving(wire)


@contract("stdio")
def transport_answers_bad_lines(wire: Stdio) -> None:
    for line in [b"not json", b'{"jsonrpc":"2.0","id":1,"meth', b'"\xff\xfe"', b"[" * 100_000]:
        wire.seen.clear()
        wire.write(line + b"\n")
        need(
            until(lambda: wire.seen, 2),
            f"{'no answer to' if wire.process.poll() is None else 'exited on'} {line[:20]!r}",
        )
        need(wire.seen[0][1].get("error", {}).get("code") in (-32700, -32600), f"{line[:20]!r} got {wire.seen[0][1]}")
    still_serving(wire)


@contract("stdio")
def transport_reads_windows_lines(wire: Stdio) -> None:
    request = wire.request("tools/call", {"name": "echo", "arguments": {"text": "a\u2028é"}})
    wire.write(b"\r\n\n" + json.dumps(request, ensure_ascii=False).encode() + b"\r\n")
    need(wire.wait(request["id"], 3)["result"]["content"][0]["text"] == "a\u2028é", "the text changed")
    need(not any("error" in m for _, m in wire.seen), "an empty line was answered with an error")


@contract("stdio")
def transport_finishes_piped_work_then_exits(wire: Stdio) -> None:
    ids = [wire.start_tool("sleep", {"ms": 200}) for _ in range(3)]
    wire.input.close()
    need(until(lambda: wire.process.poll() is not None, 5), "still running 5 s after its input closed")
    need(
        until(lambda: all("result" in (wire.answer(id) or {}) for id in ids), 0.5),
        "requests sent before the end of input got no result",
    )


@contract()
def transport_refuses_a_huge_message(wire: Wire) -> None:
    before = wire.peak_mib()
    request = wire.request("tools/call", {"name": "add", "arguments": {"a": 1, "b": 2, "pad": "x" * (128 << 20)}})
    if isinstance(wire, Http):
        need(
            (status := wire.post(json.dumps(request).encode(), wire.headers_for(request))) in (413, None),
            f"status {status}",
        )
    else:
        wire.send(request)
        need(until(lambda: any("error" in m for _, m in wire.seen) or wire.answer(request["id"]), 10), "no refusal")
        need("result" not in (wire.answer(request["id"]) or {}), "a 128 MiB message was served")
    still_serving(wire)
    need(wire.peak_mib() - before < 64, f"memory grew by {wire.peak_mib() - before:.0f} MiB")


@contract("http-modern")
def transport_streams_only_when_asked(wire: Http) -> None:
    for token, expected in [(None, "application/json"), ("t", "text/event-stream")]:
        id = wire.start_tool("echo", {"text": "x"}, token)
        wire.wait(id)
        reply = wire.replies[json.dumps(id)]
        need(expected in reply.getheader("Content-Type", ""), f"token {token!r}: {reply.getheader('Content-Type')}")
    need(reply.getheader("X-Accel-Buffering") == "no", "the stream lacks X-Accel-Buffering: no")


@contract("http")
def transport_refuses_a_foreign_origin(wire: Http) -> None:
    request = wire.request("tools/list")
    status = wire.post(
        json.dumps(request).encode(), wire.headers_for(request) | {"Origin": "https://elsewhere.example"}
    )
    need(status == 403, f"status {status}")
