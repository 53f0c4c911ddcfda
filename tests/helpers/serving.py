"""A file server on this machine, which can be told to fail."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from unittest import mock

CUT = (200, None)  # The connection closes before the body is whole.


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if not (failure := self.server.failures and self.server.failures.pop(0)):
            super().do_GET()
            return
        status, retry_after = failure
        self.send_response(status)
        self.send_header("Content-Length", "100")
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(b"the start")

    def log_message(self, *arguments):
        pass


@contextmanager
def serve(folder):
    """Yield the server. The waits between retries are not slept, but recorded in its `waits`.

    Each request takes the next of its `failures`: a status and a Retry-After header, or None to succeed.
    """
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.folder, server.url = folder, f"http://127.0.0.1:{server.server_port}"
        server.failures, server.waits = [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with mock.patch("tenacity.nap.time", sleep=server.waits.append):
            yield server
        server.shutdown()
