#!/usr/bin/env python3
"""Creates, reads, updates and deletes one bucket."""

import json
import os
import sys
from typing import Any
from urllib.request import Request, urlopen


def call(method: str, path: str = "", body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(f"{os.environ['API']}/{path}", data, method=method)) as reply:
        return json.load(reply)


def act(request: dict[str, Any]) -> object:
    # The label lets `read` find a bucket whose name a crash has lost.
    label = request["id"]
    match request["action"]:
        case "create":
            return call("POST", body=request["input"] | {"label": label})
        case "read":
            return next((it for it in call("GET") if it["label"] == label), None)
        case "update":
            return call("PATCH", request["state"]["name"], request["input"])
        case _:
            return call("DELETE", request["state"]["name"])


json.dump(act(json.load(sys.stdin)), sys.stdout)
