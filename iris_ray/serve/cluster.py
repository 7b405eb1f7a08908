"""Starts a Ray cluster that stays on this machine. Every local cluster goes through `local_environment`."""

import logging
import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from iris_ray.schema.errors import IrisError


def local_environment(folder: Path) -> dict[str, str]:
    """Variables that keep Ray from contacting other hosts. Set them before `import ray`. `folder` must be short.

    Left alone, Ray asks the cloud metadata addresses who its provider is, opens a socket toward a public DNS server
    to learn its own address, and posts a usage report even when reporting is off.
    """
    # Only a cluster file in the home folder stops the first, and the user's real home is not ours to write to.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    kept = {
        "XDG_CACHE_HOME": cache,
        "XDG_DATA_HOME": str(Path.home() / ".local/share"),
        "AWS_SHARED_CREDENTIALS_FILE": str(Path.home() / ".aws/credentials"),
        "AWS_CONFIG_FILE": str(Path.home() / ".aws/config"),
        "HF_HOME": str(Path(cache) / "huggingface"),
        "TRITON_HOME": str(Path.home()),
        "PYTHONUSERBASE": site.getuserbase(),
    }
    return {name: os.environ.get(name) or value for name, value in kept.items()} | {
        "HOME": str(folder),
        "RAY_TMPDIR": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "GLOO_SOCKET_IFNAME": "lo",
        "RAY_worker_niceness": "0",  # At Ray's 15, any other busy process starves the replicas.
    }


@contextmanager
def local_cluster(object_store_bytes: int, verbose: bool) -> Iterator[None]:
    """Connects this process to a new cluster, and ends every process of it on the way out."""
    # Ray's socket paths must fit in about 100 bytes, which a user's own temporary folder may not allow.
    with tempfile.TemporaryDirectory(prefix="iris-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        os.environ.update(local_environment(Path(folder)))
        import ray

        try:
            try:
                ray.init(
                    address="local",
                    include_dashboard=False,
                    object_store_memory=object_store_bytes,
                    log_to_driver=verbose,
                    logging_level=logging.INFO if verbose else logging.ERROR,
                )
            except ValueError as error:  # Such as an object store that the free RAM or /dev/shm cannot hold.
                raise IrisError(f"cannot start Ray: {error}") from error
            yield
        finally:
            descendants = psutil.Process().children(recursive=True)
            ray.shutdown()
            end_processes(descendants)


@contextmanager
def existing_cluster(address: str, verbose: bool) -> Iterator[None]:
    """Connects this process to a running cluster, and leaves it running."""
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    import ray

    try:
        ray.init(address=address, log_to_driver=verbose, logging_level=logging.INFO if verbose else logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise IrisError(f"cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from None
    try:
        yield
    finally:
        ray.shutdown()


def end_processes(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=5)
