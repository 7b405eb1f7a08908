import os
import subprocess
from tempfile import TemporaryDirectory

import pytest

from iris_ray.models.loading import load_model
from iris_ray.protocol.settings import DEFAULT_MODEL
from tests.docs.pages import ROOT, blocks
from tests.serve.local import listening

pytestmark = [pytest.mark.browser, pytest.mark.weights]

PAGE = "docs/how-to/browser-use.md"
PYTHON = ROOT / ".venv/agent/bin/python"
# A library may swallow the error, so the attempt is printed too.
ON_LOOPBACK_ALONE = """import runpy, sys
def check(event, args):
    address = args if event == "socket.getaddrinfo" else args[1] if event == "socket.connect" else None
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", b"127.0.0.1"):
        print("Asked for", address[0], flush=True)
        raise OSError("only loopback may be reached")
sys.addaudithook(check)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")"""


def test_the_manual_installs_what_is_tested():
    install = next(words for words in blocks(PAGE, "bash")[0].commands() if "install" in words)
    assert '"{}" {}'.format(*install[2:]) in (ROOT / "Makefile").read_text()


def test_a_browser_use_agent_shops_by_sight_as_the_manual_shows_and_asks_no_other_host(tmp_path):
    assert PYTHON.exists(), "run `make .venv/agent/installed` first"
    # Chromium puts a socket in TMPDIR, and `tmp_path` is too long for a socket's path.
    with TemporaryDirectory(dir="/tmp") as short, listening(load_model(DEFAULT_MODEL, device="cpu")) as server:
        # The checkout goes before the copy of the client that was installed there, which may be older.
        variables = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "TMPDIR": short}
        variables |= {"XDG_CONFIG_HOME": str(tmp_path), "PYTHONUTF8": "1"}
        command = [PYTHON, "-c", ON_LOOPBACK_ALONE, ROOT / "examples/browser_use_agent.py", server.url]
        ran = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    shown = blocks(PAGE, "text")[0].text
    assert (ran.stdout.strip(), ran.returncode) == (shown.strip(), 0), ran.stderr
