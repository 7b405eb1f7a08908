"""A mirror of the hub on loopback, which serves a model's files and gives 404 for its listing."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

COMMIT, NAME = "1" * 40, "owner/model"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves `folder` as the model NAME, and notes the files that are `sent`."""
    state = SimpleNamespace(folder=None, sent=[], requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            repository, _, name = self.path.partition("/resolve/")
            file = state.folder / name.partition("/")[2]
            exists = repository == f"/{NAME}" and file.is_file()
            data = file.read_bytes() if exists else b""
            self.send_response(200 if exists else 404)
            self.send_header("Content-Length", str(len(data)))
            if exists:
                self.send_header("X-Repo-Commit", COMMIT)
                self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.end_headers()
            if exists and self.command == "GET":
                state.sent.append(file.name)
                self.wfile.write(data)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield state
        server.shutdown()
