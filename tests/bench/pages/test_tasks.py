import hashlib
import tarfile
from collections import Counter
from pathlib import Path
from typing import get_args

import pytest

from iris_ray.bench.pages import packages
from iris_ray.bench.pages.tasks import HELD_OUT, read_sites
from iris_ray.datasets.tasks.task import Kind
from iris_ray.errors import IrisError


def test_the_held_out_tasks_are_balanced_and_pinned():
    sites = read_sites(HELD_OUT)
    kinds = Counter(task.kind for site in sites for tasks in site.pages.values() for task in tasks)
    assert kinds == dict.fromkeys(get_args(Kind), 60)
    assert all(site.package for site in sites)


@pytest.mark.parametrize("task", ["[icon, Print]", "[absent, Print, a]", "[colour, Print, a]", "[icon"])
def test_a_malformed_task_is_refused_with_its_file(tmp_path, task):
    (tmp_path / "tasks.yaml").write_text(f"sites:\n- pages:\n    a.html:\n    - {task}")
    with pytest.raises(IrisError, match=r"tasks\.yaml"):
        read_sites(tmp_path / "tasks.yaml")


def test_a_package_is_fetched_once_and_only_kept_with_the_right_digest(tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("<a href=#>Home</a>")
    with tarfile.open(tmp_path / "site.tgz", "w:gz") as tar:
        tar.add(tmp_path / "index.html", "package/index.html")
    archive, fetched, run = (tmp_path / "site.tgz").read_bytes(), [], packages._run

    def without_npm(command, folder):
        if command[0] != "npm":
            return run(command, folder)
        fetched.append(command[-1])
        return Path(folder, "site.tgz").write_bytes(archive)

    def package(sha256):
        return packages.Package(registry="npm", name="site", version="1.0", licence="MIT", sha256=sha256)

    monkeypatch.setattr(packages, "_run", without_npm)
    monkeypatch.setattr(packages, "user_cache_path", lambda name: tmp_path / name)
    with pytest.raises(IrisError, match="SHA-256"):
        packages.unpacked(package("0" * 64))
    assert not any((tmp_path / "iris-ray/pages").iterdir())
    for _ in range(2):
        assert (packages.unpacked(package(hashlib.sha256(archive).hexdigest())) / "package/index.html").is_file()
    assert fetched == ["site@1.0"] * 2
