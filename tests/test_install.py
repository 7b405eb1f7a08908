"""The package as a user gets it, away from the checkout. Its dependencies are borrowed from this environment."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import TINY, png

ROOT = Path(__file__).parents[1]


def run(*command, cwd, **options):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.mark.install
@pytest.mark.parametrize("route", ["wheel", "git", "image"])
def test_an_installed_package_decides(route, tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python, (site,) = tmp_path / "env/bin/python", tmp_path.glob("env/lib/*/site-packages")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps"]
    if route == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, cwd=source)
        run(*pip, *tmp_path.glob("*.whl"), cwd=tmp_path)
    elif route == "git":
        run("git", "init", "-q", cwd=source)
        run("git", "add", ".", cwd=source)
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Test", cwd=source)
        run(*pip, f"git+{source.as_uri()}", cwd=tmp_path)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    if route == "image":  # The Dockerfile's own steps, on only what it copies.
        copied = re.findall(r"^!([^/\n]+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
        for left_out in (each for each in source.iterdir() if each.name not in copied):
            shutil.rmtree(left_out) if left_out.is_dir() else left_out.unlink()
        for step in ("torch", "package"):
            assert f"RUN install-iris-ray {step}" in (ROOT / "cluster/Dockerfile").read_text()
            run("cluster/install.sh", step, cwd=source, env=os.environ | {"PYTHON": str(python)})
    shutil.rmtree(source)
    (tmp_path / "a.png").write_bytes(png(0))

    assert run(python, "-c", "import iris_ray; print(iris_ray.__file__)", cwd=tmp_path).startswith(str(site))
    output = run("env/bin/iris-ray", "decide", "x", "a.png", "--model", TINY, "--no-store", "--json", cwd=tmp_path)
    assert json.loads(output)["answers"]["choice"]["choice"] == "a.png"
    others = {file.relative_to(ROOT) for file in ROOT.glob("iris_ray/**/*.*") if file.suffix not in (".py", ".pyc")}
    assert others and all((site / file).is_file() for file in others)
