"""Every setting. Each can also be given as an environment variable, such as IRIS_RAY_MEMORY_BYTES."""

import json
import os
import re
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from iris_ray.errors import IrisError, invalid_field

DEFAULT_MODEL = "iris-small"

Location = Annotated[str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)]
"""A folder or a URI."""
Precision = Literal["auto", "fp32", "bf16", "int8"]
Scaling = dict[str, Any]
"""The keys of Serve's `autoscaling_config`."""


def _as_list(value: Any) -> Any:
    """A string, as from the environment, holds a JSON array or values with commas between them."""
    if not isinstance(value, str):
        return value
    return json.loads(value) if re.match(r'\s*\[\s*["\]]', value) else value.replace(",", " ").split()


def _host_pattern(text: str) -> str:
    """Without its port, which says nothing about whose name it is."""
    named = r"(\*|(?:\*\.)?[\w.-]+?)\.?(?::\d+)?|\[([0-9a-f:.]+)\](?::\d+)?|([0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)"
    if not (match := re.fullmatch(named, text.lower(), re.ASCII)):
        raise ValueError(f"{text!r} is not a host, such as iris.example.com or *.example.com")
    return match[1] or match[2] or match[3]


def _origin(text: str) -> str:
    """As a browser writes it."""
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?", origin, re.ASCII):
        raise ValueError(f"{text!r} is not an origin, such as https://app.example.com or http://localhost:3000")
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(origin.partition(":")[0], ""))


Hosts = Annotated[tuple[Annotated[str, AfterValidator(_host_pattern)], ...], NoDecode, BeforeValidator(_as_list)]
Origins = Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], NoDecode, BeforeValidator(_as_list)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="IRIS_RAY_", env_ignore_empty=True, extra="forbid", frozen=True)

    model: str = DEFAULT_MODEL
    device: str = "auto"
    precision: Precision = "auto"
    threads: PositiveInt | None = None
    store: Location | None = None
    pool_store: Location = Field(default_factory=lambda: str(user_data_path("iris-ray") / "store"))
    memory_bytes: ByteSize = ByteSize(2**30)
    cache_bytes: ByteSize = ByteSize(2**28)
    pool_bytes: ByteSize = ByteSize(2**32)
    store_bytes: ByteSize = ByteSize(2**33)

    max_options: PositiveInt = 10_000
    max_pool_conditioned: PositiveInt = 256
    max_filter_values: PositiveInt = 10_000
    max_questions: PositiveInt = 64
    max_assets: PositiveInt = 40_000
    max_content_pictures: PositiveInt = 32
    max_text_chars: PositiveInt = 500_000
    max_picture_pixels: PositiveInt = 150_000_000
    max_request_pixels: PositiveInt = 1_000_000_000
    max_crop_pixels: PositiveInt = 200_000_000
    max_json_depth: int = Field(64, ge=8, le=200)
    max_json_values: PositiveInt = 1_000_000
    max_completion_tokens: PositiveInt = 64

    @model_validator(mode="before")
    @classmethod
    def _int8_takes_no_gpu(cls, values: dict[str, Any]) -> dict[str, Any]:
        chooses_cpu = values.get("precision") == "int8" and values.get("device", "auto") == "auto"
        return values | {"device": "cpu"} if chooses_cpu else values

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Settings from `values` over the environment, with a one-line error for a bad key or value."""
        try:
            return cls(**values)
        except ValidationError as error:
            found, is_unknown = invalid_field(error), error.errors()[0]["type"] == "extra_forbidden"
            cause = "there is no such setting" if is_unknown else found.message
            raise IrisError(f"setting {found.loc[0]}: {cause}") from None


class ServerSettings(Settings):
    api_key: SecretStr | None = None
    allow_unauthenticated: bool = False
    allowed_hosts: Hosts = ()
    allowed_origins: Origins = ()
    record: Location | None = None
    record_bytes: ByteSize = Field(ByteSize(2**32), ge=2**17)
    max_body_bytes: ByteSize = ByteSize(256_000_000)
    body_idle_seconds: PositiveFloat = 30
    max_requests: PositiveInt = 64
    batches_in_flight: PositiveInt = 4
    gpus_per_replica: float | None = Field(None, ge=0, le=1)
    cpus_per_replica: float = Field(0, ge=0)
    memory_resource: str | None = None
    encoders: Scaling | None = None
    low_heads: Scaling | None = None
    high_heads: Scaling | None = None
    gateways: Scaling | None = None
    stall_seconds: PositiveFloat = 600
    drain_seconds: PositiveFloat = 30
