"""S3 answers a small share of sound requests with a 500 or a 503."""

import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dpvar_store.errors import UnavailableError
from dpvar_store.settings import StoreSettings
from dpvar_store.store import Store
from tests.store.records import add_release

CODES = {500: "InternalError", 503: "ServiceUnavailable"}


class Unsteady(BaseHTTPRequestHandler):
    """In front of the test's S3. It fails each request `server.failures` times before it passes it on."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        server, request = self.server, (self.command, self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (seen := server.seen.pop(request, 0)) < server.failures:
            server.seen[request] = seen + 1
            status, content = server.status, f"<Error><Code>{CODES[server.status]}</Code></Error>".encode()
            headers = [("Content-Length", len(content))]
        else:
            with closing(HTTPConnection("127.0.0.1", server.s3_port)) as s3:
                s3.request(*request, body, {k: v for k, v in self.headers.items() if k != "Expect"})
                reply = s3.getresponse()
                status, headers, content = reply.status, reply.getheaders(), reply.read()
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


@pytest.mark.slow
@pytest.mark.parametrize("status", CODES)
def test_every_call_outlasts_a_passing_error_and_a_lasting_one_is_an_outage(s3, tmp_path, status):
    with ThreadingHTTPServer(("127.0.0.1", 0), Unsteady) as front:
        front.s3_port, front.status, front.failures, front.seen = s3.port, status, 1, {}
        threading.Thread(target=front.serve_forever, daemon=True).start()
        place = {"storage_url": s3.new_bucket(), "s3_endpoint_url": f"http://127.0.0.1:{front.server_port}"}
        with closing(Store.open(StoreSettings(data_dir=tmp_path, database_url=None, **place))) as store:
            key = f"releases/{add_release(store).id}"
            store.arrays.drop_copies(key)
            assert (store.arrays.folder(key) / "counts").read_bytes() == bytes(100)
            store.arrays.remove(key)
            with pytest.raises(FileNotFoundError):
                store.arrays.folder(key)
            front.failures = 1000
            with pytest.raises(UnavailableError):
                store.check_arrays()
        front.shutdown()
