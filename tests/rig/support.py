"""What the tests of boxes, of hubs and of the manual all need."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


def until(condition, seconds=60):
    deadline_s = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.02)
    return result


@contextmanager
def webhook_server():
    """An apprise address on loopback, and the posts that it gets."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(401 if self.path == "/refuses" else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"json://keeper:hunter2@127.0.0.1:{server.server_port}", posts
        server.shutdown()
