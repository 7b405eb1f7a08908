"""A picture task that a tiny model can learn, and a way to train on it."""

import json
import random

from PIL import Image
from safetensors.torch import load_file

from iris_ray.progress import ProgressReporter
from iris_ray.protocol.settings import Settings
from iris_ray.train import trainer
from iris_ray.train.recipe import Recipe
from iris_ray.train.run import TrainingStage, train
from tests.support import TINY

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220), "white": (240, 240, 240)}
SMALL = {"min_pixels": 1024, "max_pixels": 1024}


def swatch(folder, colour, shade):
    path = folder / "pictures" / f"{colour}-{shade}.png"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32, 32), tuple(channel + shade for channel in COLOURS[colour])).save(path)
    return path.relative_to(folder).as_posix()


def pick(folder, rng, shades, asked=tuple(COLOURS), shown=tuple(COLOURS)):
    """All but one of the colours that are shown are offered, so some records are nulls."""
    wanted, offered = rng.choice(asked), rng.sample(shown, len(shown) - 1)
    return {
        "state": wanted,
        "question": {"type": "choice", "criteria": {f"o{place}": f"<{name}>" for place, name in enumerate(offered)}},
        "assets": {f"<{name}>": swatch(folder, name, rng.choice(shades)) for name in offered},
        "expected": f"o{offered.index(wanted)}" if wanted in offered else None,
    }


def other(folder, rng, shades, type):
    colour = rng.choice(list(COLOURS))
    question, expected = {
        "noul": ({"instructions": "Red?"}, "yes" if colour == "red" else "no"),
        "score": ({"criteria": ["dark", "grey", "bright"]}, 2 if colour == "white" else 0.5),
        "text": ({"instructions": "Colour?"}, colour),
    }[type]
    assets = {"<a>": swatch(folder, colour, rng.choice(shades))}
    return {"state": "<a>", "question": {"type": type, **question}, "assets": assets, "expected": expected}


def write(folder, name, count, types=("choice",), shades=range(3), **colours):
    rng = random.Random(name)
    kinds = (types[place % len(types)] for place in range(count))
    rows = [
        pick(folder, rng, shades, **colours) if type == "choice" else other(folder, rng, shades, type) for type in kinds
    ]
    return write_rows(folder / f"{name}.jsonl", [{"id": f"{name}{place}", **row} for place, row in enumerate(rows)])


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run(folder, out, files, val, model=TINY, max_bad_share=0.05, device="cpu", precision="fp32", **recipe):
    """Returns the lines that it logged."""
    logged, named = [], {file.stem: file for file in files}
    stage = TrainingStage(Recipe.model_validate(SMALL | recipe), named, [val], folder / out)
    reporter = ProgressReporter(lambda *_: None, logged.append)
    train(stage, Settings.checked(model=str(model), device=device, precision=precision), None, max_bad_share, reporter)
    return logged


def interrupt_at(monkeypatch, step):
    real = trainer.Trainer._step

    def interrupted(self, share):
        if self._state.step == step:
            monkeypatch.undo()
            raise KeyboardInterrupt
        real(self, share)

    monkeypatch.setattr(trainer.Trainer, "_step", interrupted)


def weights(checkpoint):
    return {name: each for file in checkpoint.rglob("*.safetensors") for name, each in load_file(file).items()}


def manifest(checkpoint):
    return json.loads((checkpoint / "iris.json").read_text())["manifest"]
