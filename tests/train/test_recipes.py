import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iris_ray import IrisError
from iris_ray.storage.yaml_files import read_yaml
from iris_ray.train.recipe import RECIPES, Recipe, load_recipe
from iris_ray.train.run import CHAINS, TrainingStage, load_chain, run_chain
from iris_ray.train.schedule import ExampleIndex, ExampleSizes, Schedule

SIZES = ExampleSizes(*np.random.default_rng(0).lognormal([[5], [7]], 0.5, (2, 5000)), np.full(5000, 16))


def rows(first, count, nulls=0):
    return ExampleIndex(np.arange(first, first + count), np.arange(count) < nulls)


def trained(schedule):
    return [row for step in range(schedule.steps) for row in schedule.rows(step)]


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_each_built_in_recipe_loads_and_any_shares_sum_to_one(name):
    shares = [entry.share for entry in load_recipe(name).mixture.values() if entry.share]
    assert not shares or sum(shares) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", ["iris", "apus"])
def test_each_built_in_chain_names_the_files_that_its_recipes_mix(name, tmp_path):
    stages = read_yaml(CHAINS / f"{name}.yaml")["stages"]
    for file in (file for stage in stages.values() for file in stage["train"] + stage["val"]):
        (tmp_path / file).touch()
    assert list(load_chain(name, tmp_path, tmp_path, [], None)) == list(stages)


def test_until_takes_a_stage_with_those_it_follows_and_needs_only_their_files(tmp_path):
    for name in ("onejev", "onejev-val", "mind2web", "mind2web-val"):
        (tmp_path / f"{name}.jsonl").touch()
    assert list(load_chain("iris", tmp_path, tmp_path, [], "abstention")) == ["stage1", "conditioned", "abstention"]
    with pytest.raises(IrisError, match=r"mbeir\.jsonl is not a file"):
        load_chain("iris", tmp_path, tmp_path, [], None)


def test_a_base_and_changes_merge_by_key(tmp_path):
    (tmp_path / "mine.yaml").write_bytes(b"\xef\xbb\xbfbase: iris-abstention\r\nlora: {learning_rate: 3e-5}\r\n")
    recipe = load_recipe(str(tmp_path / "mine.yaml"), ["lora.rank=8", "low_exit=3", "mixture={}"])
    assert (recipe.lora.learning_rate, recipe.lora.rank, recipe.lora.alpha) == (3e-5, 8, 128)
    assert (recipe.encoder, recipe.low_exit, recipe.mixture) == ("conditioned", 3, {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("epoks=2", "has no key epoks; did you mean epochs"),
        ("lora.rnk=2", r"has no key lora\.rnk; did you mean rank"),
        ("epochs=0", "epochs: Input should be greater than 0"),
        ("zero_stage=3", "zero_stage: use 0, 1 or 2"),
        ("mixture.a={rows: 5, repeat: 2}", "one of repeat, rows and share"),
        ("encoder=joint", "needs lora"),
        ("epochs", "KEY=VALUE"),
        ("epochs=[", "not valid YAML"),
    ],
)
def test_a_bad_recipe_is_refused_by_key(change, message):
    with pytest.raises(IrisError, match=message):
        load_recipe("head", [change])


def test_a_recipe_that_is_missing_or_its_own_base_is_refused(tmp_path):
    with pytest.raises(IrisError, match=r"no recipe haed; .* head,"):
        load_recipe("haed")
    (tmp_path / "a.yaml").write_text("base: a.yaml")
    with pytest.raises(IrisError, match="its own base"):
        load_recipe(str(tmp_path / "a.yaml"))


@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 9), st.integers(1, 3))
def test_each_epoch_holds_each_row_once(count, batch, micro_batch, epochs):
    order = trained(
        Schedule(Recipe(batch=batch, micro_batch=micro_batch, epochs=epochs), {"a": rows(0, count, 2)}, SIZES)
    )
    assert [sorted(order[epoch * count : (epoch + 1) * count]) for epoch in range(epochs)] == [[*range(count)]] * epochs
    assert len(order) == count * epochs


@pytest.mark.parametrize("workers", [2, 8, 32])
@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_every_rank_gets_an_even_share_of_each_steps_tokens(name, workers):
    recipe = load_recipe(name, ["mixture={}", "epoch_rows=null"])
    schedule, ranks = Schedule(recipe, {"a": rows(0, 5000)}, SIZES), min(workers, recipe.batch)
    for step in range(20):
        shares, most = schedule.shares(step, ranks), schedule.options_per_row(step)
        assert sorted(row for share in shares for row in share.items()) == list(enumerate(schedule.rows(step)))
        tokens = [SIZES.tokens(list(share.values()), most) for share in shares]
        # No rank is idle, and none would do better by handing a row to the one that has least.
        assert all(len(each) and each.sum() - each.min() <= min(map(sum, tokens)) + 1e-6 for each in tokens)


def test_a_rows_tokens_shrink_with_its_drawn_options():
    sizes = ExampleSizes(np.array([10, 10, 10]), np.array([80, 80, 80]), np.array([16, 2, 0]))
    assert (sizes.tokens([0, 1, 2], 4).tolist(), sizes.tokens([0], None).tolist()) == ([30, 90, 90], [90])


def test_the_papers_mixtures_come_out_at_their_sizes():
    counts = np.bincount(
        trained(Schedule(load_recipe("iris-abstention"), {"mind2web": rows(0, 7751, nulls=412)}, SIZES))
    )
    assert set(counts[:412]) == {3} and set(counts[412:]) == {0, 1} and counts[412:].sum() == 3670

    sources = {"mind2web": rows(0, 7751), "mbeir": rows(10_000, 40_000), "onejev": rows(50_000, 92_707)}
    assert Schedule(load_recipe("iris-release"), sources, SIZES).epoch_rows == 65_502


def test_shares_replay_a_small_file_evenly_and_sample_a_large_one():
    recipe = Recipe.model_validate({"mixture": {"a": {"share": 0.25}, "b": {"share": 0.75}}, "epoch_rows": 100})
    counts = np.bincount(trained(Schedule(recipe, {"a": rows(0, 10), "b": rows(10, 500)}, SIZES)))
    assert set(counts[:10]) == {2, 3} and counts[:10].sum() == 25 and counts[10:].max() == 1


def test_the_rate_warms_up_and_decays():
    schedule = Schedule(Recipe(batch=1, warm_up=0.2, decay="linear"), {"a": rows(0, 10)}, SIZES)
    assert [schedule.rate(step) for step in range(10)] == [0.5, 1, 1, 7 / 8, 6 / 8, 5 / 8, 4 / 8, 3 / 8, 2 / 8, 1 / 8]


def test_a_later_stage_needs_its_checkpoint_and_one_model_cannot_start_two_branches(tmp_path):
    with pytest.raises(IrisError, match="continues apus; give that checkpoint with --model"):
        TrainingStage(load_recipe("dcrl"), {}, [], tmp_path).settings({})
    for name in ("onejev", "onejev-val", "mind2web", "mind2web-val", "mbeir"):
        (tmp_path / f"{name}.jsonl").touch()
    with pytest.raises(IrisError, match="stage1 from LIQIIIII/Jeva-4B, joint from Qwen"):
        run_chain(load_chain("iris", tmp_path, tmp_path, [], None), {"model": "copy"}, None, 0, None)


def test_a_recipes_name_and_its_words_may_be_in_any_letter_case():
    typed = load_recipe("LoRA", ["decay=Linear", "head.variant=Set_Attention"])
    assert typed == load_recipe("lora", ["decay=linear", "head.variant=set_attention"])
