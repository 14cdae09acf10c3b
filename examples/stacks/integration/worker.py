"""Serves what is in the database, on a port that the system chooses, and signals that port."""

import json
import os
import subprocess
import urllib.request
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        rows = subprocess.check_output(["psql", "-XAt", "-c", "select text from greetings"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{name} ({os.getpid()}): ".encode() + rows)


name = os.environ["STEPCLOCK_ID"]
with TCPServer(("127.0.0.1", 0), Handler) as server:
    port = server.server_address[1]
    signal = json.dumps({"status": "SUCCESS", "id": name, "data": port}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(os.environ["STEPCLOCK_URL"], signal).close()
    print(f"listening on {port}", flush=True)
    server.serve_forever()
