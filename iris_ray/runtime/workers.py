"""How many workers fit on a cluster, with which devices and settings."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from iris_ray.errors import IrisError
from iris_ray.protocol.settings import Settings

SLIVER = 0.01
"""Of a CPU, for work that must run however many actors there are."""
_MOST = 0.9
"""Of each CPU, which leaves room for the slivers."""
_THREADS_FED = 4
"""A CPU actor decodes pictures at least as fast as so many threads encode them."""

Result = TypeVar("Result")


class ActorPool(NamedTuple):
    min_size: int
    max_size: int
    resources: dict[str, Any]
    """Of each actor."""


@dataclass(frozen=True)
class WorkerGroup:
    """The Ray actors or training workers of one stage."""

    size: int
    threads: int
    gpus: int
    """Of each worker, as its threads are."""
    max_size: int | None = None
    """What the group may grow to, if the cluster does."""
    cpu_workers: int | None = None
    """How many CPU actors prepare the workers' input. By default their number follows the load."""

    @property
    def device_resources(self) -> dict[str, Any]:
        """An actor with a GPU leaves the CPUs beside it to those that feed it."""
        return {"num_gpus": self.gpus, "num_cpus": 0 if self.gpus else _MOST * self.threads}

    def at_most(self, size: int) -> "WorkerGroup":
        """For work of so few chunks, as each further worker would load the model for nothing."""
        return replace(self, size=min(self.size, size), max_size=self.max_size and min(self.max_size, size))

    def device_pool(self) -> ActorPool:
        return ActorPool(self.size, self.max_size or self.size, self.device_resources)

    def cpu_pool(self, feeds_devices: bool) -> ActorPool:
        """Beside models that run on the CPUs, these actors take turns with them, and reserve next to nothing."""
        cpus = self.size * self.threads
        if feeds_devices and not self.gpus:
            size = self.cpu_workers or math.ceil(cpus / _THREADS_FED)
            return ActorPool(size, size, {"num_cpus": SLIVER})
        if self.cpu_workers:
            return ActorPool(self.cpu_workers, self.cpu_workers, {"num_cpus": _MOST * min(1, cpus / self.cpu_workers)})
        return ActorPool(self.size, max(cpus, self.max_size or 0), {"num_cpus": _MOST})

    @classmethod
    def fitting(
        cls, workers: int | None, device: str, free: dict[str, float], nodes: list[dict[str, float]]
    ) -> "WorkerGroup":
        """By default one worker for each free GPU, or else for each node. Refuses a group that would wait for ever."""
        cpus, gpus = int(free.get("CPU", 0)), 0 if device == "cpu" else int(free.get("GPU", 0))
        on_gpus = bool(gpus) or device.startswith("cuda")
        size = workers or max(1, min(cpus, gpus or len(nodes)))
        gpu_slots = sum(int(min(node.get("CPU", 0), node.get("GPU", 0))) for node in nodes)
        size = min(size, gpu_slots) if on_gpus and gpu_slots and not workers else size
        if size > (most := min(cpus, gpus, gpu_slots) if on_gpus else cpus):
            needs = "a CPU and a GPU" if on_gpus else "a CPU"
            raise IrisError(f"the cluster has room for {most} workers, not {size}: each needs {needs} (--workers)")
        if on_gpus:
            each = min(node["CPU"] // node["GPU"] for node in nodes if node.get("GPU"))
        else:
            each = min(node["CPU"] for node in nodes) // math.ceil(size / len(nodes))
        return cls(size, max(1, min(cpus // size, int(each))), int(on_gpus))

    @classmethod
    def on_this_cluster(cls, workers: int | None, cpu_workers: int | None, device: str) -> "WorkerGroup":
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        free = ray.available_resources()
        if device != "cpu" and free.get("GPU") and not cluster_has_cuda():
            if device != "auto":
                raise IrisError(f"the device is {device}, and PyTorch can use none of the GPUs that Ray counts here")
            device = "cpu"
        return replace(cls.fitting(workers, device, free, nodes), cpu_workers=cpu_workers)

    @classmethod
    def autoscaling(cls, workers: int | None, wants_gpu: bool) -> "WorkerGroup":
        """One worker for each GPU, or else for each CPU. It starts with those that fit, and refuses no count."""
        import ray

        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if wants_gpu and cluster_has_cuda() else 0
        cpus = max(int(resources.get("CPU", 0)), 1)
        room = gpus or cpus
        return cls(min(workers or room, room), threads=max(1, cpus // room), gpus=min(gpus, 1), max_size=workers)


def for_workers(settings: Settings, store: str | None, workers: WorkerGroup | None) -> Settings:
    """The settings as a worker needs them: it has its own device, and other working and home folders."""
    model = Path(settings.model).expanduser()
    return settings.model_copy(
        update={
            "model": str(model.absolute()) if model.is_dir() else settings.model,
            "store": store,
            "threads": settings.threads or (workers and workers.threads),
            "device": ("cuda" if workers.gpus else "cpu") if workers else settings.device,
        }
    )


def cluster_has_cuda() -> bool:
    """Asks the nodes that have a GPU, since the driver may be on one that has none, with another PyTorch."""
    import ray

    return any(on_nodes([node for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")], _sees_cuda))


def on_nodes(nodes: Sequence[dict[str, Any]], probe: Callable[[], Result]) -> list[Result]:
    """It reserves nothing, so it runs however busy a node is. Its process ends with it, and frees what it took."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task: Any = ray.remote(num_cpus=0, max_calls=1)(probe)
    places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes)
    return ray.get([task.options(scheduling_strategy=place).remote() for place in places])


def _sees_cuda() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":  # Ray can be set to hide the GPUs from a task that asked for none.
        del os.environ["CUDA_VISIBLE_DEVICES"]
    import torch

    return torch.cuda.is_available()
