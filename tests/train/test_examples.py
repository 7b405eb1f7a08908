import numpy as np
import pytest

from iris_ray.protocol.record_files import read_rows
from iris_ray.protocol.records import parse_record
from iris_ray.protocol.settings import Settings
from iris_ray.train import trainer
from iris_ray.train.examples import with_drawn_options
from tests.train import colours


def draws(tmp_path, expected, most, type="choice"):
    criteria = dict.fromkeys("abcdefgh") if type == "choice" else [*"abcdefgh"]
    row = {"state": "x", "question": {"type": type, "criteria": criteria}, "expected": expected}
    (row,) = read_rows(colours.write_rows(tmp_path / "rows.jsonl", [row]))
    record, rng = parse_record(row, Settings(), crop_margin=None), np.random.default_rng(0)
    return record, [with_drawn_options(record, most, rng) for _ in range(100)]


@pytest.mark.parametrize(
    ("expected", "most", "size"),
    [("a", 3, 3), (None, 3, 3), ({"a": 0.5, "b": 0.25}, 3, 3), (["a", "b", "c"], 2, 4), ("a", 20, 8), ("a", None, 8)],
)
def test_a_draw_keeps_the_label_and_tells_nothing_of_it_by_its_size_or_order(tmp_path, expected, most, size):
    record, drawn = draws(tmp_path, expected, most)
    assert all(each.target == record.target and len(each.question.options) == size for each in drawn)
    assert {name for each in drawn for name in each.question.options} == set("abcdefgh")
    assert {[*each.question.options].index("a") for each in drawn if "a" in each.question.options} == set(range(size))


def test_a_scores_levels_stay_whole_and_in_order(tmp_path):
    record, drawn = draws(tmp_path, 2, 3, "score")
    assert all([*each.question.options] == [*record.question.options] for each in drawn)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", [{"encoder": "conditioned"}, {"encoder": "joint", "lora": {"rank": 2}}])
def test_training_reads_more_options_as_it_goes_and_validation_reads_all(tmp_path, monkeypatch, recipe):
    sizes, score = {True: [], False: []}, trainer.ForwardPass.score

    def counted(self, examples, teacher_forcing=False):
        sizes[teacher_forcing].extend(len(each.question.names) for each in examples)
        return score(self, examples, teacher_forcing)

    monkeypatch.setattr(trainer.ForwardPass, "score", counted)
    colours.run(
        tmp_path,
        "out",
        [colours.write(tmp_path, "a", 8)],
        colours.write(tmp_path, "b", 4),
        batch=2,
        options_per_row=[2, 3],
        **recipe,
    )
    assert sizes[True] == [2] * 4 + [3] * 4 and max(sizes[False]) == 3
