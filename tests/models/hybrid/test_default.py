"""The default model on its real weights: the answers that a user gets with no setting."""

import shutil

import pytest

from iris_ray import Iris
from iris_ray.bench.workloads import SAMPLES, sample
from iris_ray.models.loading import load_model
from iris_ray.models.source import BUILT_IN
from iris_ray.protocol.settings import DEFAULT_MODEL
from tests.commands import run_command
from tests.models.hybrid.twins import TWINS
from tests.support import SIGLIP, choice, distance

pytestmark = pytest.mark.weights

PAGE = {
    "out": "link: Sign out\nbanner",
    "help": "link: Help centre\nbanner",
    "bell": "button | bell\nbanner",
    "save": "button: Save draft\nNew message",
    "clip": "button | paperclip\nNew message",
    **{f"edit {day}": f"button: Edit\n{1040 + day} {day} March €{day}2.50 | Recent orders" for day in range(1, 21)},
}


@pytest.fixture(scope="module")
def model():
    return load_model(DEFAULT_MODEL, device="cpu")


def pick(iris, state, options, **fields):
    answer = iris.system_one(state, choice(options, **fields)).answers["q"]
    return None if answer.abstained else answer.choice


def test_our_own_weights_are_under_twenty_megabytes():
    assert 1e6 < sum(file.stat().st_size for file in (BUILT_IN / DEFAULT_MODEL).rglob("*")) < 20e6


@pytest.mark.parametrize("options", TWINS)
def test_each_of_near_twins_is_picked_by_its_own_text(iris, options):
    assert [pick(iris, each, dict.fromkeys(options)) for each in options] == options


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ('Click "Save draft"', "save"),
        ("Log me out", "out"),
        ("Attach a file", "clip"),
        ("Edit the order of 3 March", "edit 3"),
        ("Book a flight to Lisbon", None),
    ],
)
def test_it_chooses_a_control_by_its_words_meaning_icon_or_row(iris, task, expected):
    assert pick(iris, task, PAGE, use_names=False) == expected


def test_it_reads_the_cards_pictures_only_for_a_task_that_their_words_leave_open(iris, towers):
    cards = {name: [sample(name), f"button: Add to basket\nNo. {n}"] for n, name in enumerate(list(SAMPLES)[:6])}
    options = cards | PAGE
    assert pick(iris, 'Click "Save draft"', options, use_names=False) == "save" and towers["pictures"] == 0
    assert pick(iris, "Add the cat to my basket", options, use_names=False) == "chelsea.png"
    assert towers["pictures"] == len(cards)
    assert pick(iris, "Log me out", options, use_names=False) == "out"


def test_a_pool_of_the_first_default_answers_with_no_step(model, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for name in "chelsea.png", "coffee.png", "astronaut.png":
        (photos / name).write_bytes(sample(name))
    assert not run_command("pool", "build", "shop", photos, "--model", SIGLIP, "--store", tmp_path / "s").status
    shutil.rmtree(photos)
    iris, pool = Iris(model, store=tmp_path / "s"), {"$pool": {"name": "shop"}}
    assert [pick(iris, wish, pool) for wish in ("a cat", "a yellow bicycle")] == ["chelsea.png", None]
    first = Iris.load(SIGLIP, device="cpu", precision="auto", store=tmp_path / "s")
    for state in "a hot drink", sample("rocket.jpg"):
        assert distance(*(each.system_one(state, choice(pool)).answers["q"] for each in (iris, first))) < 1e-3
