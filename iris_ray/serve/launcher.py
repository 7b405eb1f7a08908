"""`iris-ray serve`: runs the application until it is told to stop."""

import logging
import os
import re
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from iris_ray.datasets.recording import RecordingStore
from iris_ray.errors import IrisError
from iris_ray.memory.store import Store
from iris_ray.models.source import find_model
from iris_ray.protocol.settings import ServerSettings
from iris_ray.runtime.cluster import check_platform, existing_cluster, local_cluster
from iris_ray.serve.security import check_exposure
from iris_ray.storage.files import absolute, protect_if_default

APPLICATION = "iris-ray"
# Beside the memory, the object store carries pictures and results in flight.
_OBJECT_STORE_SLACK = 2**30
# A private cluster has no dashboard to report to, and its bookkeeping takes the model's cores.
_QUIET_RAY = {
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_metrics_collection": "false",
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
}


class _TerminatedError(KeyboardInterrupt):
    """SIGTERM lets the running requests finish. Ctrl-C does not."""


def serve_until_stopped(
    settings: ServerSettings, host: str, port: int, address: str | None, verbose: bool, log: Callable[[str], None]
) -> None:
    """Starts a cluster of its own unless `address` names one."""
    check_platform()
    check_exposure(host, settings)
    _stop_on_signals()
    try:
        settings = _with_absolute_paths(settings)
        settings = settings.model_copy(update={"allowed_hosts": (*settings.allowed_hosts, host.lower())})
        protect_if_default(settings.pool_store)  # Now, and not only once a pool is asked for.
        object_store_bytes = settings.memory_bytes + _OBJECT_STORE_SLACK
        if not address:
            for name, value in _QUIET_RAY.items():
                os.environ.setdefault(name, value)
            _check_port(host, port)
            _check_ram(object_store_bytes)
            settings = _with_room_for_pools(settings, object_store_bytes)
            object_store_bytes += 2 * settings.pool_bytes  # While a pool changes, both versions are there.
            if settings.store:
                Store(settings.store)  # A bad one gets its line now, and not from a replica.
            if settings.record:
                RecordingStore(settings.record).check_writable()
        log(f"Loading {find_model(settings.model).name} …")
        own_cluster = local_cluster(object_store_bytes, verbose, only_serves=True)
        with _existing_cluster(address, verbose) if address else own_cluster:
            try:  # Requests are answered a moment before Serve reports that the application runs.
                url = _deploy(settings, host, port, verbose, retries=bool(address))
                log(f"Iris Ray is ready at {url} (inspector: /, API page: /docs). Ctrl-C stops it.")
                _stop_on_signals()  # Ray has put handlers of its own in place.
                while True:
                    time.sleep(3600)
            except _TerminatedError:
                _drain(settings)
                raise
    except KeyboardInterrupt:
        log("Stopped.")


def _stop_on_signals() -> None:
    stops = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

    def stop(received: int, _: object) -> None:
        for number in stops:  # A second Ctrl-C must not cut the clean-up short.
            signal.signal(number, signal.SIG_IGN)
        raise _TerminatedError if received == signal.SIGTERM else KeyboardInterrupt

    for number in stops:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As nohup leaves it.
            signal.signal(number, stop)


def _drain(settings: ServerSettings) -> None:
    with suppress(Exception):  # Whatever state the application is in, it must still be stopped.
        from ray import serve

        gateways = serve.status().applications[APPLICATION].deployments["Gateway"].replica_states
        if not any(count for state, count in gateways.items() if state == "RUNNING"):
            return
        serve.get_app_handle(APPLICATION).broadcast("drain").results(timeout_s=settings.drain_seconds + 5)
        time.sleep(0.5)  # The last replies are still with the proxy.


def _check_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise IrisError(f"cannot listen on {host}:{port}: {(error.strerror or '').partition(' (')[0]}") from None


def _check_ram(needed: int) -> None:
    if needed > (total := psutil.virtual_memory().total):
        sizes = f"{needed / 2**30:,.1f} GiB of RAM, and this machine has {total / 2**30:,.1f}"
        raise IrisError(f"setting memory_bytes: Ray's object store would need {sizes}")


def _with_room_for_pools(settings: ServerSettings, taken: int) -> ServerSettings:
    """The object store must fit in the free RAM and in /dev/shm, so the default yields to them."""
    if "pool_bytes" in settings.model_fields_set:
        return settings
    room = min(
        psutil.virtual_memory().available,
        *(shutil.disk_usage(each).free for each in Path("/dev").glob("shm")),
        sys.maxsize,
    )
    return settings.model_copy(update={"pool_bytes": max(0, min(settings.pool_bytes, int(0.9 * room - taken) // 2))})


def _with_absolute_paths(settings: ServerSettings) -> ServerSettings:
    """Replicas have another working folder, and another home."""
    model = Path(settings.model).expanduser()
    return settings.model_copy(
        update={
            "store": settings.store and absolute(settings.store),
            "record": settings.record and str(RecordingStore(settings.record).file.parent),
            "pool_store": absolute(settings.pool_store),
            "model": str(model.absolute()) if model.is_dir() else settings.model,
        }
    )


@contextmanager
def _existing_cluster(address: str, verbose: bool) -> Iterator[None]:
    """Takes the application off the cluster on the way out, and leaves the cluster running."""
    with existing_cluster(address, verbose):
        from ray import serve

        if APPLICATION in serve.status().applications:
            raise IrisError(f"the cluster at {address} already runs an application named {APPLICATION}; stop it first")
        try:
            yield
        finally:
            if APPLICATION in serve.status().applications:
                serve.delete(APPLICATION)


def _deploy(settings: ServerSettings, host: str, port: int, verbose: bool, retries: bool) -> str:
    """Returns the address that Serve listens on, which an existing cluster may have chosen before."""
    from ray import serve

    from iris_ray.serve.app import bind
    from iris_ray.serve.ray_internals import listening_on

    _stop_on_signals()
    level = "INFO" if verbose else "ERROR"
    logging.getLogger("ray.serve").setLevel(level)
    if not listening_on():
        logs = {"log_level": level, "enable_access_log": verbose}
        serve.start(http_options={"host": host, "port": port}, logging_config=logs)
    try:
        serve.run(bind(settings, retries), name=APPLICATION, route_prefix="/")
    except RuntimeError as error:
        # Serve reports a replica's failure only as the text of its traceback, in the deployment's status.
        status = serve.status().applications.get(APPLICATION)
        traces = "\n".join(deployment.message for deployment in status.deployments.values()) if status else ""
        causes = re.findall(r"^[\w.]*(?:Error|Exception): (.+)$", traces, re.MULTILINE)
        raise IrisError(f"the server could not start: {causes[-1] if causes else error}") from error
    host, port = listening_on() or (host, port)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
