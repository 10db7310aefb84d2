import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cdro.core.errors import CdroError
from cdro.data.download import download

CONTENT = bytes(range(256)) * 1024
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(self.headers["Range"][6:-1]) if self.server.resumes else 0
        self.server.starts.append(start)
        body = self.server.content[start:]
        self.send_response(206 if self.server.resumes else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_at])


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("CDRO_CACHE", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.cut_at, server.resumes, server.starts = CONTENT, None, True, []
        server.url = f"http://127.0.0.1:{server.server_port}/data.bin"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def cut_short(server):
    server.cut_at = 2**17
    with pytest.raises(CdroError, match="Run again to resume"):
        download(server.url, CHECKSUM)
    server.cut_at = None


def test_a_cut_download_is_finished_and_then_cached(server):
    cut_short(server)
    assert download(server.url, CHECKSUM).read_bytes() == CONTENT
    assert download(server.url, CHECKSUM).read_bytes() == CONTENT
    assert server.starts == [0, 2**17]


def test_a_server_that_cannot_resume_costs_one_attempt(server):
    server.resumes = False
    cut_short(server)
    with pytest.raises(CdroError, match=r"(?s)wrong checksum.*Run again"):
        download(server.url, CHECKSUM)
    assert download(server.url, CHECKSUM).read_bytes() == CONTENT


@pytest.mark.parametrize("content", [b"", b"<html>Quota exceeded", b"other"])
def test_a_bad_download_is_named_and_never_cached(server, content):
    server.content = content
    with pytest.raises(CdroError, match=r"data\.bin.*wrong checksum"):
        download(server.url, CHECKSUM)
    server.content = CONTENT
    assert download(server.url, CHECKSUM).read_bytes() == CONTENT
