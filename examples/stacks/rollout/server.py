"""Answers each request with its version. A `bad` one answers with errors, and soon exits."""

import os
import signal
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

VERSION = os.environ["VERSION"]
IS_BAD = VERSION.startswith("bad")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = f"{VERSION}\n".encode()
        self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if IS_BAD else HTTPStatus.OK)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


# It finishes the request that it has begun before it stops.
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
server = HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
threading.Thread(target=server.serve_forever, args=[0.05]).start()
print(f"serving {VERSION}", flush=True)
if IS_BAD:
    signal.sigtimedwait([signal.SIGTERM], 0.5)
else:
    signal.sigwait([signal.SIGTERM])
server.shutdown()
sys.exit("cannot reach the database" if IS_BAD else 0)
