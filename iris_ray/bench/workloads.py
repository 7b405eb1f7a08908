"""What the benchmarks ask: sample pictures, questions whose work is checked, and pools of random vectors.

The pictures are the public-domain and CC0 samples that scikit-image ships, so they need no download. Random vectors
stand in where real ones would take days to encode: a read costs the same on any vector.
"""

import io
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from PIL import Image

from iris_ray.client.client import Client
from iris_ray.media.pictures import flatten, picture_from_bytes
from iris_ray.media.segments import segment
from iris_ray.memory.blocks import Block
from iris_ray.memory.store import Store
from iris_ray.models.spec import ModelInfo
from iris_ray.models.templates import template_of
from iris_ray.pools.folder import PoolFolder, PoolModel
from iris_ray.pools.log import rows_of
from iris_ray.protocol.pools import PoolItem, as_meta
from iris_ray.protocol.replies import Reply

if TYPE_CHECKING:  # The demo shows the samples without importing torch.
    from iris_ray.engine.library import Iris

SAMPLES = {
    "astronaut.png": "an astronaut",
    "brick.png": "a brick wall",
    "camera.png": "a man with a camera on a tripod",
    "chelsea.png": "a cat",
    "chessboard_RGB.png": "a chessboard",
    "coffee.png": "a cup of coffee",
    "coins.png": "old coins",
    "color.png": "a colour wheel",
    "grass.png": "grass",
    "gravel.png": "gravel",
    "horse.png": "a horse",
    "hubble_deep_field.jpg": "distant galaxies",
    "ihc.png": "tissue under a microscope",
    "moon.png": "the surface of the moon",
    "page.png": "a printed page",
    "retina.jpg": "the retina of an eye",
    "rocket.jpg": "a rocket on its launch pad",
}
CATEGORIES = 100
"""The values of a synthetic pool's one column, `category`."""
_ITEMS_A_BLOCK = 4096


@cache
def sample(name: str) -> bytes:
    """As a JPEG of at most 256 px, the size of a catalogue's thumbnail."""
    image = flatten(Image.open(io.BytesIO((files("skimage") / "data" / name).read_bytes())))
    image.thumbnail((256, 256))
    image.save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()


def unseen_pictures(count: int) -> list[bytes]:
    """Samples with random bytes after their end, so that each is a miss and costs all that a new picture does."""
    return [sample(name) + os.urandom(16) for name in islice(cycle(SAMPLES), count)]


def unseen_state() -> str:
    return f"a photo of item {os.urandom(4).hex()}"


def write_files(folder: Path, pictures: Sequence[bytes]) -> list[Path]:
    paths = [folder / f"{index}.jpg" for index in range(len(pictures))]
    for path, data in zip(paths, pictures, strict=True):
        path.write_bytes(data)
    return paths


def wait_until_files_settle() -> None:
    """A file written moments ago is hashed on every request, in case it is still changing."""
    time.sleep(2.1)


def choice_among(options: Iterable[Any]) -> dict[str, Any]:
    return {"pick": {"type": "choice", "criteria": {f"option {index}": each for index, each in enumerate(options)}}}


def choice_from(pool: str, **fields: Any) -> dict[str, Any]:
    return {"pick": {"type": "choice", "criteria": {"$pool": {"name": pool, **fields}}}}


def expect_misses(reply: Reply, misses: int | None) -> Reply:
    """A timing counts only if the request did the work that it is said to do. None allows any."""
    if misses not in (None, reply.iris.encoded):
        raise RuntimeError(f"{reply.iris.encoded} candidates were encoded, not {misses}")
    return reply


def ask(iris: "Iris | Client", questions: dict[str, Any], misses: int | None) -> Reply:
    """Asks about a new state."""
    return expect_misses(iris.system_one(unseen_state(), questions, encoder="independent"), misses)


def ask_among(iris: "Iris | Client", pictures: Iterable[bytes], misses: int | None) -> Reply:
    return ask(iris, choice_among(pictures), misses)


def ask_pool(iris: "Iris | Client", pool: str, **fields: Any) -> Reply:
    return ask(iris, choice_from(pool, **fields), 0)


def synthetic_vectors(size: int, like_SW: np.ndarray) -> Iterator[np.ndarray]:
    """Unit vectors, a block at a time: noise on mixtures of `like_SW`, whose few large channels make rounding hard."""
    generator = np.random.default_rng(0)
    for start in range(0, size, _ITEMS_A_BLOCK):
        count, width = min(_ITEMS_A_BLOCK, size - start), like_SW.shape[1]
        values_NW = generator.dirichlet([0.2] * len(like_SW), count).astype(np.float32) @ like_SW
        values_NW += (generator.random((count, width), np.float32) - 0.5) * np.float32(2 / width**0.5)
        yield values_NW / np.linalg.norm(values_NW, axis=1, keepdims=True)


def write_pool(store: str, info: ModelInfo, name: str, size: int, like_SW: np.ndarray | None = None) -> int:
    """Item n is a picture that the pool does not keep, with the nth of `synthetic_vectors`. Returns their bytes."""
    folder, model = PoolFolder(Store(store).files, name), PoolModel.of(info)
    stamp, tables = folder.deltas.stamp(), []
    blocks = synthetic_vectors(size, np.zeros((1, model.width), np.float32) if like_SW is None else like_SW)
    for start, values_NW in zip(range(0, size, _ITEMS_A_BLOCK), blocks, strict=True):
        items = [_item(name, number) for number in range(start, start + len(values_NW))]
        keys, kind = [item.content.key for item in items], template_of(info.spec).kind(items[0].content)
        for _, space in model.spaces:
            folder.blocks.write(space, Block.pack(keys, values_NW, [(0, kind, 1)] * len(items)))
        tables.append(rows_of(items, stamp, built=True))
    folder.record_model(model)
    folder.deltas.append(pa.concat_tables(tables))
    return 4 * size * model.width * len(model.spaces)


def _item(pool: str, number: int) -> PoolItem:
    content = segment(picture_from_bytes(f"{pool} {number}".encode()))
    return PoolItem(
        f"item-{number:07}",
        content,
        as_meta({"category": number % CATEGORIES, "price": f"{number * 7919 % 10_000 / 100:.2f}"}),
    )


def random_blocks(pictures: list[bytes], width: int) -> Iterator[Block]:
    """16 at a time, as an encoder would deliver them."""
    generator = np.random.default_rng(0)
    for start in range(0, len(pictures), 16):
        keys = [picture_from_bytes(data).digest for data in pictures[start : start + 16]]
        yield Block.pack(keys, generator.standard_normal((len(keys), width), np.float32), [(0, 0, 1)] * len(keys))
