"""A small server on stdio with one planted fault: `mock.py ERA [METHOD ACTION [JSON]]`, as in `table.txt`."""

import contextlib
import json
import sys
import time
from typing import Any

Json = dict[str, Any]

ERA, METHOD, ACTION, VALUE = [*sys.argv[1:], "", "", ""][:4]
SERVER = {"name": "mock", "version": "1"}
CAPABILITIES: Json = {"tools": {}, "prompts": {}, "resources": {}, "logging": {}, "completions": {}}
TEXT = {"type": "text", "text": '{"n": 7}'}
TOOL = {
    "name": "work",
    "description": "Works",
    "inputSchema": {"type": "object", "properties": {"a": {"type": "string"}}},
    "outputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
}
# What the schema does not name is there for the faults that add to the schema.
OUTPUT = {"n": 7, "s": "no way", "big": 2**40, "price": 19.99, "at": "2026-01-31 09:30:00+0100", "to": "ada@localhost"}
CACHED: Json = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES},
    "tools/list": {"tools": [TOOL]},
    "prompts/list": {"prompts": [{"name": "greet", "arguments": [{"name": "who"}]}]},
    "resources/list": {"resources": [{"uri": "note://one", "name": "one"}]},
    "resources/templates/list": {"resourceTemplates": [{"uriTemplate": "note://{name}", "name": "note"}]},
    "resources/read": {"contents": [{"uri": "note://one", "text": "one"}]},
}
RESULTS: Json = {
    **CACHED,
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": CAPABILITIES, "serverInfo": SERVER},
    "ping": {},
    "logging/setLevel": {},
    "tools/call": {"content": [TEXT], "structuredContent": OUTPUT},
    "prompts/get": {"messages": [{"role": "user", "content": TEXT}]},
    "completion/complete": {"completion": {"values": ["one"]}},
}
LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]


def write(message: Any) -> None:
    """Writes one line. Hurried progress shares the response's write, so that no pause can come between them."""
    is_hurried = ACTION == "hurry" and message.get("method") == METHOD
    print(json.dumps(message), flush=not is_hurried)


def patch(message: Any) -> None:
    """Sets or removes the member that ACTION points to."""
    *steps, last = [step.replace("~1", "/") for step in ACTION.split("/")[1:]]
    with contextlib.suppress(KeyError):
        for step in steps:
            message = message[int(step) if isinstance(message, list) else step]
        key = int(last) if isinstance(message, list) else last
        if VALUE:
            message[key] = json.loads(VALUE)
        else:
            del message[key]


def send(method: str, body: Json, is_planted: bool) -> None:
    """Sends a message that belongs to this method, with the fault if it is the one."""
    message = json.loads(json.dumps({"jsonrpc": "2.0", **body}))
    action = ACTION if is_planted and method == METHOD else ""
    if action.startswith("/"):
        patch(message)
    elif action == "fail":
        message = {"jsonrpc": "2.0", "id": body["id"], "error": json.loads(VALUE)}
    elif action == "before":
        write(json.loads(VALUE))
    elif action == "quote-id":
        message["id"] = f"{message['id']}" if isinstance(message["id"], int) else 0
    elif action == "twice":
        write(message)
    elif action == "huge":
        message["result"]["_meta"] = {"padding": "x" * (11 << 20)}
    elif action == "nest":
        message["result"]["_meta"] = {"deep": json.loads("[" * int(VALUE) + "]" * int(VALUE))}
    if action != "silent":
        write([message] if action == "batch" else message)


def serve(request: Json, is_modern: bool, is_planted: bool) -> None:
    """Answers one request."""
    method, params = request["method"], request.get("params", {})
    meta = params.get("_meta", {})
    level = params.get("level", meta.get("io.modelcontextprotocol/logLevel", "info"))
    if method not in RESULTS or (method == "server/discover" and ERA == "legacy"):
        return send(method, {"id": request["id"], "error": {"code": -32601, "message": "Unknown"}}, is_planted)
    if level not in LEVELS:
        return send(method, {"id": request["id"], "error": {"code": -32602, "message": "No level"}}, False)
    if method == "tools/call" and "progressToken" in meta:
        update = {"progressToken": meta["progressToken"], "progress": 1, "total": 2}
        send("notifications/progress", {"method": "notifications/progress", "params": update}, is_planted)
        time.sleep(0 if ACTION == "hurry" else 0.2)
    result = dict(RESULTS[method])
    if is_modern:
        result |= {"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": SERVER}}
        result |= {"ttlMs": 0, "cacheScope": "private"} if method in CACHED else {}
    return send(method, {"id": request["id"], "result": result}, is_planted)


def main() -> None:
    """Serves until the input ends."""
    for line in sys.stdin:
        message = json.loads(line)
        is_modern = "io.modelcontextprotocol/protocolVersion" in message.get("params", {}).get("_meta", {})
        is_planted = is_modern or ERA == "legacy"
        action = ACTION if is_planted and message.get("method") == METHOD else ""
        if action == "deaf":
            sys.stdin.read()
        if action in ("deaf", "exit"):
            return
        if action == "answer":
            write({"jsonrpc": "2.0", "id": None, "error": {"code": -32601, "message": "Unknown"}})
        if "id" in message and "method" in message:
            serve(message, is_modern, is_planted)


if __name__ == "__main__":
    main()
