"""The light client on pictures that the server knows, against a warm request of two and against sending them again."""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from iris_ray.bench.asking import ask_server, choice_among, expect
from iris_ray.bench.report import Report, Table
from iris_ray.bench.samples import unseen_pictures, unseen_state
from iris_ray.bench.timing import race
from iris_ray.client.client import Client
from iris_ray.schema.settings import DEFAULT_MODEL
from iris_ray.serve.child import local_server


def run(model: str = DEFAULT_MODEL, *, repeats: int = 60, count: int = 2048) -> Report:
    pictures = unseen_pictures(count)
    with tempfile.TemporaryDirectory() as folder, local_server(model) as server, Client(server.url) as client:
        paths = [Path(folder, f"{index}.jpg") for index in range(count)]
        for path, data in zip(paths, pictures, strict=True):
            path.write_bytes(data)

        def ask(questions: dict[str, Any], misses: int = 0) -> None:
            expect(client.system_one(unseen_state(), questions, encoder="independent"), misses)

        ask(choice_among(pictures), count)
        time.sleep(2)  # A file that has just been written is hashed every time.
        rivals = {
            "K = 2": partial(ask, choice_among(pictures[:2])),
            f"K = {count:,}, bytes": partial(ask, choice_among(pictures)),
            f"K = {count:,}, paths": partial(ask, choice_among(paths)),
            f"K = {count:,}, all sent again": partial(ask_server, server, pictures, 0),
        }
        times = race(rivals, repeats)
    rows = [{"request": name, "ms": 1e3 * each, "against K = 2": each / times["K = 2"]} for name, each in times.items()]
    note = f"Over HTTP, with a new state each time. The files take {sum(map(len, pictures)) / 1e6:.1f} MB."
    return Report("client", model, [Table("Known pictures", rows, note)])
