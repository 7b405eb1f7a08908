"""The Serve application. A config's `import_path` is `iris_ray.serve.app:build`, and its `args` are the settings."""

from typing import Any

import ray
from ray import serve
from ray.serve.config import BackpressureConfig

from iris_ray.model.source import find_model
from iris_ray.schema.settings import ServerSettings
from iris_ray.serve.exposure import check_exposure
from iris_ray.serve.gateway import Gateway
from iris_ray.serve.owner import MemoryOwner
from iris_ray.serve.pin import model_digest
from iris_ray.serve.replicas import EncoderReplica, HeadReplica


def build(args: dict[str, Any]) -> serve.Application:
    return bind(ServerSettings.checked(**args))


def bind(settings: ServerSettings) -> serve.Application:
    if address := listening_on():
        check_exposure(address[0], settings)
    source = find_model(settings.model)
    exits, digest = source.spec.exits, model_digest(source)
    gpus = settings.gpus_per_replica
    if gpus is None:
        has_gpu = settings.device != "cpu" and ray.is_initialized() and ray.cluster_resources().get("GPU")
        gpus = round(0.99 / (1 + len(exits)), 2) if has_gpu else 0

    def deployment(cls: type, name: str, gpus: float = 0, **options: Any) -> Any:
        # The gateway admits the requests. Behind it nothing is refused, and work queues where it can be batched.
        options = {"max_ongoing_requests": settings.max_requests * settings.batches_in_flight + 8, **options}
        return serve.deployment(cls).options(
            name=name,
            ray_actor_options={"num_cpus": 0, "num_gpus": gpus},
            logging_config={"enable_access_log": False},
            **options,
        )

    memory = deployment(MemoryOwner, "Memory").bind(settings)
    encoder = deployment(EncoderReplica, "Encoder", gpus).bind(settings, digest, memory)
    heads = {exit: deployment(HeadReplica, f"Head{exit.title()}", gpus).bind(settings, digest) for exit in exits}
    overflow: dict[str, Any] = {
        "max_ongoing_requests": settings.max_requests + 32,
        "max_queued_requests": 256,
        "backpressure_config": BackpressureConfig(status_code=429, retry_after_s=1),
    }
    return deployment(Gateway, "Gateway", **overflow).bind(settings, memory, encoder, **heads)


def listening_on() -> tuple[str, int] | None:
    """Where Serve's proxy listens, if Serve runs already. A config or a cluster may have chosen that, not we."""
    # Serve has no public way to ask for this from inside a cluster.
    client = serve.context._get_global_client(raise_if_no_controller_running=False) if ray.is_initialized() else None
    return (str(client.http_config.host), client.http_config.port) if client else None
