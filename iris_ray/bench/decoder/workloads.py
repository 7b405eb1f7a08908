"""The models and the seeded inputs of the decoder benchmarks."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from iris_ray.bench.measure import Name, race
from iris_ray.errors import IrisError, ModelError
from iris_ray.evaluation.config import RecordFile
from iris_ray.models.decoder import RANDOM_MODELS, KVPrefix, Node, QwenDecoder, Tokens, random_qwen
from iris_ray.models.loading import Model, load_model
from iris_ray.models.precision import pick_dtype
from iris_ray.protocol.records import Record, parse_record
from iris_ray.protocol.settings import Settings

STATE_TOKENS = 1000
LABEL_TOKENS = 12

_FONT = ImageFont.load_default(16)
_LETTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz     ", dtype=np.uint8)


@dataclass(frozen=True)
class DecoderSetup:
    """What a benchmark runs on. The defaults take minutes on two CPU cores, and seconds on a GPU."""

    model: str
    layers: int | None
    repeats: int
    device: torch.device

    @classmethod
    def choose(cls, model: str | None, layers: int | None, repeats: int | None) -> "DecoderSetup":
        offered = [f"random:{name}" for name in RANDOM_MODELS]
        if model not in (None, *offered):
            raise ModelError(f"this benchmark times random weights: use one of {', '.join(offered)}, not {model}")
        if torch.cuda.is_available():
            return cls(model or "random:qwen3.5-4b", layers, repeats or 15, torch.device("cuda"))
        if model is None:
            model, layers = "random:qwen3.5-0.8b", layers or 8
        return cls(model, layers, repeats or 3, torch.device("cpu"))

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def warm_ups(self) -> int:
        """A GPU compiles kernels at first. A CPU's first run is hardly slower, and the median drops it."""
        return 2 if self.on_gpu else 0

    @property
    def label(self) -> str:
        return self.model if self.layers is None else f"{self.model}, first {self.layers} layers"

    def race(self, rivals: Mapping[Name, Callable[[], object]]) -> dict[Name, float]:
        return race(rivals, self.repeats, self.warm_ups)

    def decoder(self, dtype: torch.dtype | None = None) -> QwenDecoder:
        dtype = dtype or pick_dtype(self.device, Settings.checked().precision)
        name = self.model.removeprefix("random:")
        return QwenDecoder(*random_qwen(name, device=self.device, dtype=dtype, layers=self.layers))

    def load(self) -> Model:
        return load_model(
            self.model, device=self.device.type, precision=Settings.checked().precision, layers=self.layers
        )


def read_records(data: Path | None, settings: Settings) -> Iterator[Record]:
    if not data:
        raise IrisError("give --data, a file of records")
    (file := RecordFile(data)).check(settings)
    return (parse_record(row, settings, crop_margin=None) for row in file.rows())


def text(length: int, rng: np.random.Generator) -> str:
    """As many tokens as characters, under the random models' byte tokenizer."""
    return rng.choice(_LETTERS, length).tobytes().decode()


def tokens(length: int, rng: np.random.Generator) -> Tokens:
    return Tokens.of(list(text(length, rng).encode()))


def children(candidates: list[Tokens], parent: int | KVPrefix | None) -> list[Node]:
    return [Node(candidate, parent) for candidate in candidates]


def crop(rng: np.random.Generator) -> Image.Image:
    """A button from a web page. Qwen3.5 scales it up to about 73 tokens."""
    size = int(rng.integers(64, 256)), int(rng.integers(32, 80))
    image = Image.new("RGB", size, tuple(rng.integers(128, 256, 3).tolist()))
    ImageDraw.Draw(image).text((8, size[1] // 2), text(12, rng), "black", _FONT, anchor="lm")
    return image


def crop_file(rng: np.random.Generator) -> bytes:
    crop(rng).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def label(rng: np.random.Generator) -> str:
    return text(LABEL_TOKENS, rng).replace(" ", "-")
