#!/usr/bin/env python3
"""A small storage service on loopback, to stand for a real one. Its argument is the port."""

import json
import secrets
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

BUCKETS: dict[str, dict[str, object]] = {}


class Handler(BaseHTTPRequestHandler):
    def answer(self, body: object, status: int = 200) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def fields(self) -> dict[str, object]:
        return dict(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_GET(self) -> None:
        self.answer(list(BUCKETS.values()))

    def do_POST(self) -> None:
        name = f"bucket-{secrets.token_hex(4)}"
        BUCKETS[name] = self.fields() | {"name": name, "password": secrets.token_hex()}
        self.answer(BUCKETS[name], 201)

    def do_PATCH(self) -> None:
        bucket = BUCKETS[self.path[1:]]
        bucket.update(self.fields())
        self.answer(bucket)

    def do_DELETE(self) -> None:
        self.answer(BUCKETS.pop(self.path[1:]))


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print(f"listening on http://127.0.0.1:{server.server_port}", file=sys.stderr)
server.serve_forever()
