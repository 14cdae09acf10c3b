"""Greets whoever the path names, and queues the visit for the workers."""

import os
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        name = self.path.removeprefix("/")
        if name != "health":
            queue = ["redis-cli", "-p", os.environ["REDIS_PORT"], "-x", "rpush", "visits"]
            subprocess.run(queue, input=name, text=True, check=True, stdout=subprocess.DEVNULL)
            print(f"queued a visit of {name}")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{os.environ['GREETING']}, {name}!\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        """The health checks would fill the log."""


with HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler) as server:
    print(f"serving with the key {os.environ['API_KEY']}")
    server.serve_forever()
