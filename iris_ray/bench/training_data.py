"""The time and memory that it takes to make records and their frozen features: `prepare`."""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from PIL import Image

from iris_ray.bench.measure import BenchReport, ResultTable, footprint
from iris_ray.errors import IrisError

SIZES = (20, 2_000, 20_000)
"""The first measures what a command takes to start."""
COMMANDS = {
    "convert": "data table photos.csv --catalogue items.csv --options 8 --out train.jsonl --workers 2",
    "features": "train lora --train train.jsonl --val val.jsonl --out out --set epoch_rows=1 --set epochs=1 --model",
}
_ITEMS = 50
_VALIDATION = '{"state": "a", "question": {"type": "noul", "instructions": "b"}, "expected": true}'


def bench_prepare(model: str = "random:qwen3.5-tiny") -> BenchReport:
    """The model is tiny, so that its own work, which is linear, hides nothing that is not."""
    model, rows = str(Path(model).absolute()) if Path(model).is_dir() else model, []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            _write_tables(Path(folder), size)
            row: dict[str, float] = {"records": size}
            for name, command in COMMANDS.items():
                words = [*command.split(), *[model] * command.endswith("--model")]
                row[f"{name} s"], row[f"{name} GB"], row[f"{name} driver GB"] = _measure(words, folder)
            rows.append(row)
    note = "Each record has its own picture. Memory is the peak PSS of all of a command's processes, and of its own. "
    note += "The converter runs on Ray Data. The features are made in one process, and one step is trained on them."
    return BenchReport("prepare", model, [ResultTable("Whole commands", rows, note)])


def _write_tables(folder: Path, size: int) -> None:
    draw = random.Random(0)
    for number in range(size):
        Image.frombytes("RGB", (16, 16), draw.randbytes(768)).save(folder / f"{number}.png")
    (folder / "photos.csv").write_text("photo,label\n" + "".join(f"{n}.png,item {n % _ITEMS}\n" for n in range(size)))
    (folder / "items.csv").write_text("name\n" + "".join(f"item {n}\n" for n in range(_ITEMS)))
    (folder / "val.jsonl").write_text(_VALIDATION)


def _measure(words: list[str], folder: str) -> tuple[float, float, float]:
    started, peak, own_peak = time.perf_counter(), 0.0, 0.0
    child = subprocess.Popen([sys.executable, "-m", "iris_ray", *words], cwd=folder, stdout=subprocess.DEVNULL)
    process = psutil.Process(child.pid)
    while (status := child.poll()) is None:
        peak = max(peak, footprint([process, *process.children(recursive=True)])["PSS GB"])
        own_peak = max(own_peak, footprint([process])["PSS GB"])
        with suppress(subprocess.TimeoutExpired):
            child.wait(1)
    if status:
        raise IrisError(f"`iris-ray {words[0]}` failed")
    return time.perf_counter() - started, peak, own_peak
