"""`iris-ray bench start`: the time from a command to its first answer, and the memory that a local server takes."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from iris_ray.bench.measure import BenchReport, Headline, ResultTable, compare, footprint, race
from iris_ray.bench.peers import siglip_folder
from iris_ray.bench.workloads import SAMPLES, ask_among, choice_among, sample, unseen_pictures, write_files
from iris_ray.protocol.settings import DEFAULT_MODEL
from iris_ray.serve.local import child_server, free_port, local_server

_PICTURES = 16
# All that a script must do whose pictures' vectors are at hand.
_TRANSFORMERS = """
import sys, torch, transformers
model, tokenizer = (each.from_pretrained(sys.argv[1]) for each in (transformers.AutoModel, transformers.AutoTokenizer))
with torch.inference_mode():
    model.text_model(tokenizer("a cat", padding="max_length", return_tensors="pt").input_ids)
"""
_EMPTY_SERVE = """
import sys, time
from iris_ray.runtime.cluster import local_cluster
with local_cluster(2**28, verbose=False, only_serves=True):
    from ray import serve
    serve.start(http_options={"host": "127.0.0.1", "port": int(sys.argv[1])})
    serve.run(serve.deployment(lambda request: "").options(name="Empty").bind())
    time.sleep(3600)
"""

_Start = tuple[float, float, float]
"""The seconds until a server has answered in words, and then on two new pictures, and its memory."""


def bench_start(model: str = DEFAULT_MODEL, *, repeats: int = 3) -> BenchReport:
    with TemporaryDirectory() as folder:
        files, store = write_files(Path(folder), [*map(sample, SAMPLES)][:_PICTURES]), Path(folder) / "store"
        commands: dict[str, list[str | Path]] = {
            "decide": ["-m", "iris_ray", "decide", "a cat", *files, "--model", model, "--store", store],
            "transformers": ["-c", _TRANSFORMERS, siglip_folder(model)],
            "import torch": ["-c", "import torch"],
        }
        run = partial(subprocess.run, check=True, capture_output=True)
        decide = race({name: partial(run, [sys.executable, *each]) for name, each in commands.items()}, repeats)
    rounds = [{"Iris Ray": _our_server(model), "Ray Serve with no model": _empty_server()} for _ in range(repeats)]
    rows = [
        {
            "server": name,
            "first answer s": median(r[name][0] for r in rounds),
            "first on pictures s": median(r[name][1] for r in rounds),
            "PSS GB": max(r[name][2] for r in rounds),
        }
        for name in rounds[0]
    ]
    note = f"Over all its processes, once ours has read {_PICTURES} pictures, words, and a state's picture."
    tables = [
        ResultTable(f"`iris-ray decide` among {_PICTURES} known pictures", [compare(decide, "transformers / decide")]),
        ResultTable("`iris-ray serve`", rows, note),
    ]
    ours, empty = (row["first answer s"] for row in rows)
    headlines = [
        Headline("From a command to its answer", "a transformers script", decide["transformers"] / decide["decide"]),
        Headline("A server's start", "Ray Serve with no model", empty / ours, is_floor=True),  # type: ignore[operator]
    ]
    return BenchReport("start", model, tables, headlines=headlines)


def _our_server(model: str) -> _Start:
    started = time.perf_counter()
    with TemporaryDirectory() as store, local_server(model, "--store", store) as server:
        server.client.system_one("a cat", choice_among(["a dog", "a cat"]))
        took = time.perf_counter() - started
        ask_among(server.client, unseen_pictures(2), 2)
        with_pictures = time.perf_counter() - started
        ask_among(server.client, unseen_pictures(_PICTURES), _PICTURES)
        server.client.system_one(["this one", *unseen_pictures(1)], choice_among(["a dog", "a cat"]))
        return took, with_pictures, footprint(server.processes)["PSS GB"]


def _empty_server() -> _Start:
    started, port = time.perf_counter(), free_port()
    with child_server([sys.executable, "-c", _EMPTY_SERVE, str(port)], port) as server:
        return (took := time.perf_counter() - started), took, footprint(server.processes)["PSS GB"]
