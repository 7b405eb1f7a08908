"""The package as a user gets it, away from the checkout. Its dependencies are borrowed from this environment."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import TINY, png

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.install
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_package_decides(route, tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    if route == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, cwd=source)
        (target,) = tmp_path.glob("*.whl")
    else:
        run("git", "init", "-q", cwd=source)
        run("git", "add", ".", cwd=source)
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Test", cwd=source)
        target = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python = tmp_path / "env/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", target, cwd=tmp_path)
    shutil.rmtree(source)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (tmp_path / "a.png").write_bytes(png(0))

    assert run(python, "-c", "import iris_ray; print(iris_ray.__file__)", cwd=tmp_path).startswith(str(site))
    output = run("env/bin/iris-ray", "decide", "x", "a.png", "--model", TINY, "--no-store", "--json", cwd=tmp_path)
    assert json.loads(output)["answers"]["choice"]["choice"] == "a.png"
    others = {file.relative_to(ROOT) for file in ROOT.glob("iris_ray/**/*.*") if file.suffix not in (".py", ".pyc")}
    assert others and all((site / file).is_file() for file in others)
