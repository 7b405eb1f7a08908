import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from iris_ray.errors import IrisError
from iris_ray.pipelines import convert
from tests.commands import run_data
from tests.datasets.layouts import dialogue, mbeir, mind2web, sgd, shop, step, write, write_lines

# One cluster serves every command: the first to need it starts it, in the ordinary way.
ON_ONE_CLUSTER = """
import json, sys
from contextlib import ExitStack, nullcontext
from functools import cache, partial
import pyarrow
from iris_ray.pipelines import convert
from tests.commands import run_data

with ExitStack() as stack:
    start = cache(lambda real=convert.batch_cluster: stack.enter_context(real(None)))
    convert.batch_cluster = lambda address, may_grow: nullcontext(start())
    ran = {name: vars(run_data(*arguments)) for name, arguments in json.loads(sys.argv[1]).items()}
    assert start.cache_info().currsize
    from iris_ray.pipelines.ray_data import read_parts, tables_of

    large = pyarrow.table({"text": ["x" * 2**21]})  # Ray treats a task of this size apart.
    assert list(tables_of(read_parts([partial(list, [large])]))) == [large]
open(sys.argv[2], "w").write(json.dumps(ran))
"""


@pytest.fixture(scope="module")
def both_ways(tmp_path_factory, siglip_folder):
    """For a command's name: what it printed and wrote in this process, and on Ray."""
    folder = tmp_path_factory.mktemp("both")
    steps = [step(str(n), task=f"task-{n % 5}", **({"screenshot": None} if n == 9 else {})) for n in range(24)]
    pages = ["mind2web", mind2web(folder / "m2w", steps)]
    dialogues = sgd(folder / "sgd", [dialogue("1_0", {"Weather_1": "GetWeather"})])
    write(folder / "sgd/dialogues_002.json", "[{")
    commands = {
        "table": ([*shop(folder / "shop", examples=150), "--options", 3, "--nulls", 0.3], 2),
        "mind2web on 1": (pages, 1),
        "mind2web on more than fit": (pages, 64),
        "mbeir": ([*mbeir(folder / "mbeir"), "--options", 5, "--model", siglip_folder], 1),
        "unreadable": (dialogues, 1),
    }

    def arguments(name, way):
        workers = ["--workers", commands[name][1]] if way == "ray" else []
        return list(map(str, [*commands[name][0], "--out", folder / way / name / "out.parquet", *workers]))

    given = json.dumps({name: arguments(name, "ray") for name in commands})
    subprocess.run(
        [sys.executable, "-c", ON_ONE_CLUSTER, given, folder / "ran"], check=True, cwd=Path(__file__).parents[2]
    )

    def result(name, way):
        ran = json.loads((folder / "ran").read_text())[name] if way == "ray" else vars(run_data(*arguments(name, way)))
        out = folder / way / name
        files = {file.relative_to(out): file.read_bytes() for file in out.rglob("*") if file.is_file()}
        return ran["status"], ran["out"].replace(str(out), ""), [*filter(is_ours, ran["err"].splitlines())], files

    return lambda name: (result(name, "here"), result(name, "ray"))


def is_ours(line):
    return line.startswith(("skipped", "error:"))


@pytest.mark.cluster
@pytest.mark.parametrize("name", ["table", "mind2web on 1", "mind2web on more than fit", "mbeir"])
def test_ray_writes_the_same_bytes_as_one_process(both_ways, name):
    here, on_ray = both_ways(name)
    assert here == on_ray and here[0] == 0 and Path("out.parquet") in here[3]


@pytest.mark.cluster
def test_an_error_in_a_worker_is_one_line_and_leaves_nothing(both_ways):
    here, (status, out, errors, files) = both_ways("unreadable")
    assert (
        (status, out, files) == (1, "", {}) and errors == here[2] and "dialogues_002.json cannot be read" in errors[0]
    )


@pytest.mark.parametrize(
    ("limit", "flags", "wants_ray"),
    [(None, [], False), ("SMALL_ROWS", [], True), ("SMALL_BYTES", [], True), (None, ["--workers", 1], True)],
)
def test_only_a_small_source_goes_without_a_cluster(tmp_path, monkeypatch, limit, flags, wants_ray):
    def refuse(address, may_grow):
        raise IrisError("a cluster was asked for")

    monkeypatch.setattr(convert, "batch_cluster", refuse)
    monkeypatch.setenv("RAY_BACKEND_LOG_LEVEL", "info")
    if limit:
        monkeypatch.setattr(convert, limit, 11)
    ran = run_data(*shop(tmp_path), "--out", tmp_path / "out.jsonl", *flags)
    assert (ran.status, ran.err) == ((1, "error: a cluster was asked for\n") if wants_ray else (0, ""))


def test_ten_times_the_rows_take_the_same_memory(tmp_path):
    def peak(rows):
        lines = ({"question": "q", "passage": f"{n} " * 200, "answer": True} for n in range(rows))
        source = write_lines(tmp_path / "train.jsonl", lines)
        tracemalloc.start()
        try:
            assert run_data("boolq", source, "--out", tmp_path / "out.jsonl").status == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(5000) < 1.5 * peak(500)
