"""Starts a Ray cluster that stays on this machine, or joins a running one."""

import logging
import os
import platform
import signal
import site
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from iris_ray.errors import IrisError

_BATCH_OBJECT_STORE_BYTES = 2**30


def check_platform() -> None:
    if platform.system() == "Windows":
        raise IrisError("this command starts Ray, which Iris Ray supports on Linux and macOS; on Windows, use WSL 2")


def local_environment(folder: Path) -> dict[str, str]:
    """Variables that keep Ray from contacting other hosts. Set them before `import ray`. `folder` must be short.

    Left alone, Ray asks the cloud metadata addresses who its provider is, opens a socket toward a public DNS server
    to learn its own address, and posts a usage report even when reporting is off.
    """
    # Only a cluster file in the home folder stops the first, and the user's real home is not ours to write to.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    _link_settings(Path.home(), folder)
    is_mac = platform.system() == "Darwin"
    cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    # What is first written under these must outlive the cluster, so a link to a folder that exists would not do.
    kept = {
        "XDG_CACHE_HOME": cache,
        "XDG_DATA_HOME": str(Path.home() / ".local/share"),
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
        # Ray refuses over 2 GiB on a Mac, which would leave nothing for pools. Only what is used takes RAM.
        "RAY_ENABLE_MAC_LARGE_OBJECT_STORE": "1",
        "GLOO_SOCKET_IFNAME": "lo0" if is_mac else "lo",
        "RAY_worker_niceness": "0",  # At Ray's 15, any other busy process starves the replicas.
    }


def _link_settings(home: Path, folder: Path) -> None:
    """Cloud SDKs and the helpers that they run look for credentials in ~/.aws, ~/.config, ~/.azure and elsewhere.

    The cluster's token goes to .ray, and is its own.
    """
    for entry in (*home.glob(".*"), *home.glob("Library")):
        if entry.name != ".ray":
            with suppress(FileExistsError):
                (folder / entry.name).symlink_to(entry)


@contextmanager
def local_cluster(object_store_bytes: int, verbose: bool, only_serves: bool = False) -> Iterator[None]:
    """Connects this process to a new cluster, and ends every process of it on the way out."""
    check_platform()
    # Ray's socket paths must fit in about 100 bytes, which a user's own temporary folder may not allow.
    with tempfile.TemporaryDirectory(prefix="iris-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        os.environ.update(local_environment(Path(folder)))
        if only_serves:
            _hide_pandas(Path(folder) / "path")
        import ray

        try:
            try:
                with _children_ignore_stop_signals(), _no_monitors(verbose) if only_serves else nullcontext():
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
            # Ray would end them one by one, with a second's wait for each to heed SIGTERM.
            ray._private.worker._global_node = None
            ray.shutdown()
            end_processes(psutil.Process().children(recursive=True))


def _hide_pandas(folder: Path) -> None:
    """Ray Serve imports it if it can, which takes each of its processes half a second and 45 MB, and never uses it."""
    folder.mkdir()
    (folder / "pandas.py").write_text("raise ModuleNotFoundError('pandas is hidden here', name='pandas')")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def _no_monitors(verbose: bool) -> AbstractContextManager[object]:
    """One machine has no nodes to scale, no dashboard, and unless it is verbose no logs to forward."""
    unneeded = ["start_monitor", "start_api_server", *["start_log_monitor"] * (not verbose)]
    nothing: dict[str, Any] = dict.fromkeys(unneeded, lambda *_, **__: None)
    return patch.multiple("ray._private.node.Node", **nothing)


@contextmanager
def _children_ignore_stop_signals() -> Iterator[None]:
    """systemd, `timeout` and a closing terminal signal every process at once, and this one needs the cluster to stop.

    A blocked signal stays blocked in all descendants, whatever handlers they set. Linux ends Ray's processes if this
    one is killed. Elsewhere Ray does that with SIGTERM, which must then get through.
    """
    stops = {signal.SIGTERM, signal.SIGHUP} if platform.system() == "Linux" else {signal.SIGHUP}
    handler, mask = signal.getsignal(signal.SIGTERM), signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    try:
        yield
    finally:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray has put its own in place.
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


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


@contextmanager
def batch_cluster(address: str | None, verbose: bool = False, may_grow: bool = False) -> Iterator[None]:
    """For Ray Data: the cluster at `address`, or a new one on this machine. Import Ray only inside this block."""
    # Ray Data asks for one more of whatever is busy. For a pool of fixed size, that starts a node which stays idle.
    for resource in () if may_grow else ("CPU", "GPU", "MEMORY", "OBJECT_STORE_MEMORY"):
        os.environ.setdefault(f"RAY_DATA_DEFAULT_CLUSTER_SCALING_UP_{resource}_UTIL_THRESHOLD", "1e9")
    if not verbose:  # Ray's core logs an error about the arguments of Ray Data's own actors, when nothing is wrong.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    with existing_cluster(address, verbose) if address else local_cluster(_BATCH_OBJECT_STORE_BYTES, verbose):
        import ray.data

        logging.getLogger("ray.data").setLevel(logging.INFO if verbose else logging.ERROR)
        # Of a small input, it advises a setting that our users cannot reach.
        warnings.filterwarnings("ignore", "The (minimum|maximum) number of concurrent")
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = verbose
        context.execution_options.preserve_order = True
        yield


def end_processes(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=5)
