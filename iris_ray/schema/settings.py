"""Every setting. Each can also be given as an environment variable, such as IRIS_RAY_MEMORY_BYTES."""

from pathlib import Path
from typing import Any, Self

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from iris_ray.schema.errors import IrisError

DEFAULT_MODEL = "google/siglip-base-patch16-224"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="IRIS_RAY_", env_ignore_empty=True, extra="forbid", frozen=True)

    model: str = DEFAULT_MODEL
    device: str = "auto"
    threads: PositiveInt | None = None
    store: Path | None = None
    memory_bytes: ByteSize = ByteSize(2**30)
    cache_bytes: ByteSize = ByteSize(2**28)

    max_options: PositiveInt = 10_000
    max_questions: PositiveInt = 64
    max_assets: PositiveInt = 40_000
    max_content_pictures: PositiveInt = 32
    max_text_chars: PositiveInt = 500_000
    max_picture_pixels: PositiveInt = 150_000_000
    max_request_pixels: PositiveInt = 1_000_000_000
    max_json_depth: int = Field(64, ge=8, le=200)
    max_json_values: PositiveInt = 1_000_000
    max_completion_tokens: PositiveInt = 64

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Settings from `values` over the environment, with a one-line error for a bad key or value."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
            raise IrisError(f"setting {first['loc'][0]}: {cause}") from None


class ServerSettings(Settings):
    api_key: SecretStr | None = None
    allow_unauthenticated: bool = False
    max_body_bytes: ByteSize = ByteSize(256_000_000)
    body_idle_seconds: PositiveFloat = 30
    max_requests: PositiveInt = 64
    batches_in_flight: PositiveInt = 4
    gpus_per_replica: float | None = Field(None, ge=0, le=1)
