"""The client as an agent's machine gets it: by one pip command, into an empty environment."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.docs.pages import ROOT
from tests.serve.local import listening

pytestmark = pytest.mark.install

CALLS = """import asyncio, sys
from PIL import Image
from iris_ray import AsyncClient, Client, find_controls, locate
options = {"a": Image.new("L", (9, 9))}
print(Client(sys.argv[1]).system_one("x", {"q": {"type": "choice", "criteria": options}}).answers["q"].choice)
print(len(asyncio.run(AsyncClient(sys.argv[1]).rerank("x", ["tea", options["a"]])).results))"""


def test_the_client_installs_alone_and_gives_way_to_the_full_package_and_back(tiny_siglip_model, tmp_path):
    def run(*command, cwd=tmp_path, check=True):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        ran = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert ran.returncode == 0 or not check, ran.stderr
        return ran

    def install(*arguments):
        run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", *arguments)
        (metadata,) = site.glob("iris_ray-*.dist-info/METADATA")
        return metadata.read_text()

    def files():
        return {file for file in site.glob("iris_ray/**/*.*") if file.suffix != ".pyc"}

    left_out = shutil.ignore_patterns(".*", "__pycache__", "*.safetensors", "docs", "scripts", "tests")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=left_out)
    run("git", "init", "-q", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Test", cwd=source)
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    python, (site,) = tmp_path / "env/bin/python", tmp_path.glob("env/lib/*/site-packages")

    install(f"git+{source.as_uri()}#subdirectory=client")
    assert not {"torch", "ray", "pyarrow", "transformers"} & {each.name for each in site.iterdir()}
    with listening(tiny_siglip_model) as server:
        assert run(python, "-c", CALLS, server.url).stdout == "a\n2\n"
    for command in [python, "-c", "from iris_ray import Iris"], ["env/bin/iris-ray", "--help"]:
        assert "needs the full package" in run(*command, check=False).stderr.splitlines()[-1]

    light = files()
    assert "Requires-Dist: torch" in install("--no-deps", source) and files() == light
    assert "Requires-Dist: torch" not in install(source / "client") and files() == light
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))  # In place of a real install's gigabytes.
    assert "decide" in run("env/bin/iris-ray", "--help").stdout
