"""The Serve application. A config's `import_path` is `iris_ray.serve.app:build`, and its `args` are the settings."""

from typing import Any

import ray
from pydantic import ValidationError
from ray import serve
from ray.serve.config import AutoscalingConfig, BackpressureConfig, RequestRouterConfig

from iris_ray.errors import IrisError, invalid_field
from iris_ray.models.source import find_model
from iris_ray.protocol.settings import ServerSettings
from iris_ray.runtime.workers import cluster_has_cuda
from iris_ray.serve.gateway import Gateway
from iris_ray.serve.memory import MemoryDeployment
from iris_ray.serve.ray_internals import listening_on
from iris_ray.serve.replicas import EncoderReplica, HeadReplica, model_digest
from iris_ray.serve.security import check_exposure

_UNBOUNDED = 100_000
_ROUTER = {"request_router_class": "iris_ray.serve.router.PinningRouter"}
# What an encoder that scales does not hold stays with the gateway, from where a new replica can take it.
_BATCHES_PER_ENCODER = 4
# After `drain_seconds` a gateway refuses what still runs. Serve must not end it before those replies have left.
_SHUTDOWN_MARGIN_SECONDS = 15


def build(args: dict[str, Any]) -> serve.Application:
    return bind(ServerSettings.checked(**args))


def bind(settings: ServerSettings, retries: bool = True) -> serve.Application:
    """Without `retries`, a fixed replica that fails at its first start fails the application."""
    if address := listening_on():
        check_exposure(address[0], settings)
    source = find_model(settings.model)
    exits, digest = source.spec.exits, model_digest(source, settings)
    if source.spec.fuses_stages and not settings.low_heads:  # Its low effort is the first stage of its high one.
        exits = ("high",)
    gpus = settings.gpus_per_replica
    if gpus is None:
        has_gpu = settings.device != "cpu" and ray.is_initialized() and cluster_has_cuda()
        gpus = round(0.99 / (1 + len(exits)), 2) if has_gpu else 0
    model_resources = {"num_cpus": settings.cpus_per_replica, "num_gpus": gpus}

    def deployment(cls: type, name: str, scaling: str | None, resources: dict[str, Any], **options: Any) -> Any:
        # The gateway admits the requests. Behind it nothing is refused, and work queues where it can be batched.
        options = {"max_ongoing_requests": _UNBOUNDED, **options}
        if scaling and (config := _autoscaling(settings, scaling)):
            options["autoscaling_config"] = config
        elif not retries:
            options["max_constructor_retry_count"] = 1
        return serve.deployment(cls).options(
            name=name,
            ray_actor_options={"num_cpus": 0, **resources},
            logging_config={"enable_access_log": False},
            graceful_shutdown_timeout_s=settings.drain_seconds + _SHUTDOWN_MARGIN_SECONDS,
            graceful_shutdown_wait_loop_s=0.5,
            **options,
        )

    placement = {"resources": {settings.memory_resource: 0.001}} if settings.memory_resource else {}
    memory = deployment(MemoryDeployment, "Memory", None, placement).bind(settings)
    limited = {"max_ongoing_requests": _BATCHES_PER_ENCODER} if settings.encoders else {}
    encoder = deployment(EncoderReplica, "Encoder", "encoders", model_resources, **limited).bind(settings, digest)
    # A decoder's later passes need the keys and values that its first one left on a replica.
    heads, keeps_caches = {}, len(source.spec.encoders) > 1 and not source.spec.fuses_stages
    for exit in exits:
        is_pinned = bool(getattr(settings, scaling := f"{exit}_heads")) and keeps_caches
        routing = {"request_router_config": RequestRouterConfig.model_validate(_ROUTER)} if is_pinned else {}
        head = deployment(HeadReplica, f"Head{exit.title()}", scaling, model_resources, **routing)
        heads[exit] = head.bind(settings, digest, is_pinned)
    overflow: dict[str, Any] = {
        "max_ongoing_requests": settings.max_requests + 32,
        "max_queued_requests": 256,
        "backpressure_config": BackpressureConfig(status_code=429, retry_after_s=1),
    }
    return deployment(Gateway, "Gateway", "gateways", {}, **overflow).bind(settings, digest, memory, encoder, **heads)


def _autoscaling(settings: ServerSettings, name: str) -> AutoscalingConfig | None:
    """Serve would take a misspelt key in silence."""
    if not (given := getattr(settings, name)):
        return None
    if unknown := sorted(given.keys() - AutoscalingConfig.model_fields.keys()):
        raise IrisError(f"setting {name}: Serve's autoscaling_config has no key {unknown[0]}")
    try:
        config = AutoscalingConfig(**given)
    except ValidationError as error:
        raise IrisError(f"setting {name}: {invalid_field(error).message}") from None
    if name != "encoders" and not config.min_replicas:
        raise IrisError(f"setting {name}: only encoders can scale to zero")
    return config
