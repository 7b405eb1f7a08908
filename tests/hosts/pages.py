"""Records on drawn pages, whose options are crops of a screenshot, and a chain that trains on them."""

import random

import yaml
from PIL import Image, ImageDraw

from tests.train import colours

BUTTONS = 6
RECIPE = {
    **colours.SMALL,
    "encoder": "cascade",
    "shortlist": 2,
    "low_exit": 0.5,
    "lora": {"rank": 4, "learning_rate": 1e-3},
    "head": {"shape": {"projection_dim": 16, "normalize_state": True}, "learning_rate": 1e-3, "whiten": True},
    "batch": 3,
    "micro_batch": 2,
    "save_every": 2,
    "keep": "last",
}


def write(folder, rows, stages):
    (folder / "pages").mkdir(parents=True)
    for name, count in ("train", rows), ("val", 6):
        colours.write_rows(folder / f"{name}.jsonl", [_record(folder, f"{name}{number}") for number in range(count)])
    (folder / "recipe.yaml").write_text(yaml.safe_dump(RECIPE))
    first = {"recipe": "recipe.yaml", "train": ["train.jsonl"], "val": ["val.jsonl"]}
    chain = {"first": first, "second": first | {"after": "first", "set": {"seed": 1}}}
    (folder / "chain.yaml").write_text(yaml.safe_dump({"stages": dict([*chain.items()][:stages])}, sort_keys=False))


def _record(folder, id):
    rng, page = random.Random(id), Image.new("RGB", (640, 400), "grey")
    shown, draw = rng.choices(list(colours.COLOURS), k=BUTTONS), ImageDraw.Draw(page)
    boxes = [[20 + 100 * place, rng.randrange(20, 340), 80, 40] for place in range(BUTTONS)]
    for colour, (x, y, width, height) in zip(shown, boxes, strict=True):
        draw.rectangle((x, y, x + width, y + height), colours.COLOURS[colour])
        draw.text((x + 5, y + 15), f"{id} {x}", "black")
    page.save(folder / "pages" / f"{id}.png")
    wanted = rng.choice(list(colours.COLOURS))
    return {
        "id": id,
        "state": wanted,
        "question": {"type": "choice", "criteria": {f"b{place}": f"<{place}>" for place in range(BUTTONS)}},
        "assets": {"<page>": f"pages/{id}.png"},
        "crops": {f"<{place}>": {"asset": "<page>", "box": box} for place, box in enumerate(boxes)},
        "expected": [f"b{place}" for place, colour in enumerate(shown) if colour == wanted] or None,
    }
