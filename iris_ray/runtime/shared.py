"""Refuses a path that another node would take for one on its own disk, where what it wrote would be lost."""

import os
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from iris_ray.errors import IrisError
from iris_ray.runtime.workers import on_nodes
from iris_ray.storage.uri import AnyPath, locate


def check_shared(*locations: str | AnyPath, otherwise: str = "a URI such as s3://bucket/name") -> None:
    """Each must exist, or be a URI. Ray must be connected."""
    import ray

    here = ray.get_runtime_context().get_node_id()
    others = [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here and node["Resources"].get("CPU")]
    paths = [path for path in map(locate, locations) if isinstance(path, Path)]
    if not (others and paths):
        return
    with ExitStack() as markers:
        wanted = {path: path for path in paths}
        for folder in filter(Path.is_dir, paths):  # A node may have a folder of its own by that name.
            with suppress(OSError):
                wanted[folder] = Path(markers.enter_context(tempfile.NamedTemporaryFile(dir=folder, prefix=".")).name)
        answers = on_nodes(others, lambda: [path for path, file in wanted.items() if not _is_listed(file)])
    for node, unseen in zip(others, answers, strict=True):
        if unseen:
            cause = f"the node {node['NodeManagerAddress']} does not see {unseen[0]}"
            raise IrisError(f"{cause}; give a path that all nodes share, or {otherwise}")


def _is_listed(file: Path) -> bool:
    """NFS remembers for a minute that a name was missing, unless its folder is read."""
    with suppress(OSError):
        os.scandir(file.parent).close()
    return file.exists()
