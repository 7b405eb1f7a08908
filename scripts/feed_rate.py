"""Pictures a second that the CPU actors feed to a device that only sleeps, by their number: feed_rate.py [ACTORS...]"""

import io
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice, product

import pyarrow as pa
from PIL import Image

from iris_ray.bench.workloads import SAMPLES, sample
from iris_ray.media.pictures import picture_from_bytes
from iris_ray.models.patchify import SquarePatchifier
from iris_ray.pipelines.executor import Stage, constant, run_stages
from iris_ray.pipelines.patches import PatchMaker, read_patches
from iris_ray.runtime.cluster import batch_cluster
from iris_ray.runtime.workers import WorkerGroup

CHUNKS, UNTIMED, PICTURES = 60, 12, 64
SIDES = 256, 1600
"""A thumbnail, and a shop's photo."""
DEVICE_SECONDS = PICTURES / 5000


def photos(side: int) -> list[bytes]:
    files = []
    for name in SAMPLES:
        Image.open(io.BytesIO(sample(name))).convert("RGB").resize((side, side)).save(file := io.BytesIO(), "JPEG")
        files.append(file.getvalue())
    return files


def read(files: list[bytes]) -> Iterator[pa.Table]:
    yield pa.table({"file": [each + os.urandom(16) for each in islice(cycle(files), PICTURES)]})


def patchify(table: pa.Table) -> pa.Table:
    make = PatchMaker(SquarePatchifier(224, 16, Image.Resampling.BICUBIC, crops_centre=False), 2**26, threads=1)
    return pa.table({"patches": make([[picture_from_bytes(data)] for data in table["file"].to_pylist()])})


def sleep(table: pa.Table) -> pa.Table:
    time.sleep(DEVICE_SECONDS)
    return pa.table({"pictures": [len(read_patches(table["patches"])[0])]})


def main() -> None:
    stages = [Stage("Patchify", "cpu", constant(patchify)), Stage("Sleep", "device", constant(sleep))]
    with batch_cluster(None):
        for side, actors in product(SIDES, map(int, sys.argv[1:] or ["1", "2"])):
            parts = [partial(read, photos(side))] * CHUNKS
            workers = WorkerGroup(size=1, threads=1, gpus=0, cpu_workers=actors)
            times = [time.perf_counter() for _ in run_stages(parts, stages, workers)][UNTIMED:]
            rate = PICTURES * (len(times) - 1) / (times[-1] - times[0])
            print(f"{side} px, {actors} CPU actors: {rate:.0f} pictures/s")


if __name__ == "__main__":
    main()
