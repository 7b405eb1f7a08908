"""Pinned npm and Debian packages, unpacked into the user's cache. Nothing of them is installed."""

import hashlib
import subprocess
import tempfile
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path
from pydantic import BaseModel, ConfigDict, Field

from iris_ray.errors import IrisError


class Package(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    registry: Literal["npm", "debian"]
    name: str = Field(pattern=r"^(@[\w.-]+/)?\w[\w.+-]*$")
    version: str = Field(pattern=r"^\d[\w.+:~-]*$")
    licence: str
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    """Of the archive that the registry serves."""

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


def unpacked(package: Package) -> Path:
    """The package's folder. It appears only once it is whole and its digest is right."""
    cache = user_cache_path("iris-ray") / "pages"
    folder = cache / f"{package.name.replace('/', '-')}-{package.sha256[:12]}"
    if folder.is_dir():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    if package.registry == "npm":
        download = ["npm", "pack", "--ignore-scripts", "--loglevel=error", str(package)]
    else:
        download = ["apt-get", "download", f"{package.name}={package.version}"]
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        try:
            _run(download, scratch)
        except IrisError as error:
            raise IrisError(f"cannot fetch {package}: {error}. You can unpack it into {folder} yourself") from None
        (archive,) = Path(scratch).iterdir()
        if (digest := hashlib.sha256(archive.read_bytes()).hexdigest()) != package.sha256:
            raise IrisError(f"{package} has the SHA-256 {digest}, not {package.sha256}")
        (files := Path(scratch, "files")).mkdir()
        if package.registry == "npm":
            _run(["tar", "-xzf", archive.name, "--no-same-owner", "-C", files.name], scratch)
        else:
            _run(["dpkg-deb", "--extract", archive.name, files.name], scratch)
        files.rename(folder)
    return folder


def _run(command: list[str], folder: str) -> None:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    except FileNotFoundError:
        raise IrisError(f"{command[0]} is not installed") from None
    if done.returncode:
        raise IrisError(f"{command[0]} failed: {' '.join(done.stderr.split())[:300]}")
