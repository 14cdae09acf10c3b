#!/usr/bin/env python3
"""Creates, reads, updates and deletes one bucket."""

import json
import sys
from urllib.request import Request, urlopen

Object = dict[str, object]

request = json.load(sys.stdin)
api = request["input"].pop("api")


def call(method: str, path: str = "", body: Object | None = None) -> bytes:
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(f"{api}/{path}", data, method=method)) as reply:
        return bytes(reply.read())


def find(label: str) -> Object | None:
    buckets: list[Object] = json.loads(call("GET"))
    return next((it for it in buckets if it["label"] == label), None)


match request["action"]:
    case "create":
        # The label lets `read` find a bucket whose name a crash has lost.
        print(call("POST", body=request["input"] | {"label": request["id"]}).decode())
    case "read":
        print(json.dumps(find(request["id"])))
    case "update":
        print(call("PATCH", request["state"]["name"], request["input"]).decode())
    case "delete":
        call("DELETE", request["state"]["name"])
