"""A receiver of webhooks, on loopback."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def receiver():
    """It keeps each request in `messages`. `replies` are the statuses of the next ones, and None hangs."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            message = SimpleNamespace(path=self.path, body=body, headers=dict(self.headers), at=time.time())
            status = server.replies.pop(0) if server.replies else 204
            server.messages.append(message)
            if status is None:
                closing.wait()
                return
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    closing = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.replies, server.host = [], [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}/hook"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            closing.set()
            server.shutdown()
