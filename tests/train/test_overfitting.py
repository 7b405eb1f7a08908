"""Every readout, exit and loss can learn a few dozen records by heart. One that cannot has a fault."""

import json

import pytest

from iris_ray import Iris
from tests.models.families import FAMILIES
from tests.train import colours

pytestmark = pytest.mark.slow

COMMON = {
    "lora": {"rank": 16, "learning_rate": 5e-3},
    "head": {"learning_rate": 3e-3, "whiten": True, "shape": {"projection_dim": 32, "normalize_state": True}},
    "low_exit": 0.5,
    "batch": 8,
    "micro_batch": 8,
    "epochs": 30,
    "validate_every": 1000,
}
# Training shuffles the options, so joint cannot learn their places, and four colours would take it minutes.
FEWER_COLOURS = {"asked": ("red", "green"), "shown": ("red", "green", "blue")}
RECIPES = {
    "cascade": {"encoder": "cascade", "shortlist": 2},
    "verdict": {"encoder": "conditioned", "verdict": True, "epochs": 45},
    "joint": {"encoder": "joint", "epochs": 45},
    "text": {"encoder": "joint"},
    "dcrl": {"encoder": "joint", "dcrl": {}, "epochs": 45},
    "sampled dcrl": {"encoder": "joint", "dcrl": {"samples": 8}, "epochs": 45},
    **{
        variant: {"encoder": "conditioned", "head": COMMON["head"] | {"variant": variant}}
        for variant in ("set_attention", "token_read", "multi_vector")
    },
}


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    FAMILIES["idefics3"].save(folder := tmp_path_factory.mktemp("smolvlm"), layers=4)
    return folder


def said(answer):
    match answer.type:
        case "choice":
            return None if answer.abstained else answer.choice
        case "noul":
            return "yes" if answer.noul > 0.5 else "no"
        case "score":
            return round(2 * answer.score) / 2
    return answer.text


def is_right(iris, row, folder, effort):
    assets, expected = {name: folder / path for name, path in row["assets"].items()}, row["expected"]
    answer = iris.system_one(row["state"], {"q": row["question"]}, assets=assets, effort=effort).answers["q"]
    return said(answer) in (expected if isinstance(expected, list) else [expected])


@pytest.mark.parametrize("name", RECIPES)
def test_it_learns_its_records_by_heart_at_both_exits(name, backbone, tmp_path):
    types = ["text"] if name == "text" else ["choice"] * 4 + ["noul", "score"]
    file = colours.write(tmp_path, "train", 24, types, **FEWER_COLOURS if RECIPES[name]["encoder"] == "joint" else {})
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    for row in (each for each in rows[::3] if each["expected"] in ("o1", "o2")):
        row["expected"] = [row["expected"], "o0"]
    colours.write_rows(file, rows)
    again = colours.write_rows(tmp_path / "val.jsonl", [row | {"id": f"{row['id']} again"} for row in rows])
    colours.run(tmp_path, "out", [file], again, backbone, **COMMON | RECIPES[name])
    iris = Iris.load(tmp_path / "out")
    for effort in "low", "high":
        # Another CPU's rounding sends so short a run another way.
        assert sum(is_right(iris, row, tmp_path, effort) for row in rows) >= 21, effort
