"""Every block of code in the manual runs here or in tests/browser/test_manual.py, unless NOT_RUN says why it cannot."""

import json
import re
from pathlib import Path

import pytest

from iris_ray import Client
from iris_ray.models.decoder import Node
from tests.commands import read, run_command
from tests.docs.examples import example_runner, save_with_pictures
from tests.docs.pages import PAGES, blocks
from tests.serve.local import listening

pytestmark = pytest.mark.slow

# By page, and by the start of the block.
NOT_RUN = {
    ("README.md", "make demo"): "It installs the project and runs these tests.",
    ("docs/quickstart/catalogue.md", "ray job submit"): "It needs a cluster and a bucket.",
    ("docs/quickstart/research.md", "pip install"): "It needs a cluster and the paper's data.",
    ("docs/how-to/browser-use.md", "python3 -m venv"): "The Makefile installs it, and a browser test runs it.",
    ("docs/how-to/serve.md", "PRIVATE="): "It starts Ray on a fixed port.",
    ("docs/how-to/deploy.md", "docker build"): "It needs Docker and a registry.",
    ("docs/how-to/deploy.md", "kubectl create"): "It needs Kubernetes.",
    ("docs/how-to/deploy.md", "ray up"): "It needs AWS.",
    ("docs/reference/python.md", "pip install"): "tests/client/test_light_install.py installs it.",
    ("docs/reference/datasets.md", "iris-ray data mbeir"): "It needs M-BEIR and MMEB.",
    ("docs/reference/datasets.md", "iris-ray data pages"): "It needs saved pages, and takes minutes.",
    ("docs/model-card.md", "scripts/default_records.sh"): "It needs the network and hours.",
    ("docs/benchmarks.md", "iris-ray data sgd"): "It needs Schema-Guided Dialogue, SmolVLM's weights and hours.",
    ("docs/benchmarks.md", "python scripts/emoji_tables.py"): "It needs a font, SmolVLM's weights and hours.",
    ("docs/benchmarks.md", "scripts/crop_records.sh"): "It needs saved pages, SmolVLM's weights and hours.",
    ("docs/decoder.md", "IRIS_RAY_FAST_CUDA=1"): "It needs a GPU.",
}


def runnable(page):
    skipped = tuple(start for where, start in NOT_RUN if where == page)
    return [block for block in blocks(page) if not block.text.startswith(skipped) and not block.needs_browser]


@pytest.fixture
def runner(tmp_path, siglip_folder):
    with example_runner(tmp_path, siglip_folder) as runner:
        yield runner


def labelled_photos(labels):
    return "".join(f"photos/{number}.jpg,{labels[number % len(labels)]}\n" for number in range(20))


def test_the_readme_picks_or_abstains(runner):
    (output,) = runner.run(runnable("README.md"))
    assert len(re.findall(r"→ (print-\d.jpg|none of these)$", output, re.MULTILINE)) == 2


def test_the_catalogue_quick_start_builds_filters_and_updates_a_pool(runner):
    page = "docs/quickstart/catalogue.md"
    built, searched, decided, _, over_http, rebuilt, changed = runner.run(runnable(page))
    assert built.splitlines()[-1] == blocks(page, "text")[0].text.splitlines()[-1]
    assert re.fullmatch(r"(\('p[23]', .*9.5.*|none of these)\n(\('p[145]', .*|none of these)\n", searched)
    assert "p1  price=12, theme=space" in decided and "p2" not in decided
    assert changed == blocks(page, "text")[-1].text
    listed = json.loads(over_http)["answers"]["pick"]["probabilities"]
    assert len(listed) == 2 and set(listed) < {"p1", "p4", "p5"}
    assert "Nothing was changed" in rebuilt and "0 encoded" in rebuilt


def test_the_research_quick_start_trains_and_evaluates(runner):
    (output,) = runner.run(runnable("docs/quickstart/research.md"))
    assert "Wrote first-run: step 2 of 2" in output and "All questions: 6" in output


def test_questions_are_asked_in_each_way(runner):
    table, as_json, from_python, _, from_sdk = runner.run(runnable("docs/how-to/ask.md"))
    assert "none of these" in table and "5 more" in table
    assert len(json.loads(as_json)["answers"]["choice"]["probabilities"]) == 8
    assert re.fullmatch(r"yes: [\d.]+, level: [\d.]+\n", from_python)
    assert re.fullmatch(r"print-\d.jpg (True|False)\n", from_sdk)


def test_tables_become_a_trained_measured_and_calibrated_model(runner):
    catalogue, photos, *steps = runnable("docs/how-to/train.md")
    runner.run([catalogue])
    # The printed rows are too few to split.
    for name in (photos.file_name, "new-photos.csv"):
        save_with_pictures(name, photos.text + labelled_photos(["lime", "oat-milk"]))
    runner.run(steps)
    labels = {record["expected"] for record in read(Path("test.jsonl"))}
    assert labels == {"lime", "oat-milk", None}
    for file in ("shop/iris.json", "report.html", "calibrated/iris.json", "runs/second/iris.json"):
        assert Path(file).is_file()


def test_a_recording_becomes_a_model_that_is_compared(runner, tiny_siglip_model):
    prints = {path.name: path for path in sorted(Path("examples/shop").glob("*.jpg"))[:2]}
    for folder in ("recording", "later"):
        with listening(tiny_siglip_model, record=folder) as server, Client(server.url) as client:
            for number in range(20):
                reply = client.system_one(f"{folder} {number}", {"pick": {"type": "choice", "criteria": prints}})
                client.feedback(reply, f"print-{1 + number % 2}.jpg")
    runner.run(runnable("docs/how-to/learn-from-mistakes.md"))
    assert "week-2" in Path("report.html").read_text()


def test_the_grocery_benchmarks_commands_write_both_checkpoints(runner):
    save_with_pictures("catalogue.csv", "id,name,image\nlime,Lime,lime.jpg\nkiwi,Kiwi,kiwi.jpg\n")
    for name in ("train.csv", "val.csv"):
        save_with_pictures(name, "photo,product\n" + labelled_photos(["lime", "kiwi"]))
    runner.run(runnable("docs/benchmarks.md"))
    assert Path("grocery/iris.json").is_file() and Path("grocery-lora/iris.json").is_file()


def test_the_packed_decoder_gives_a_vector_for_each_node(runner, tiny_model):
    runner.names.update(decoder=tiny_model.backbone.decoder, Node=Node)
    runner.run(runnable("docs/decoder.md"))
    assert len(runner.names["vectors"]) == 4


def test_the_printed_record_is_valid(runner):
    runner.run(blocks("docs/reference/records.md"))
    record = json.loads(Path("record.json").read_text())
    Path("one.jsonl").write_text(json.dumps(record))
    assert read(Path("one.jsonl")) == [record]


def test_the_printed_request_is_answered(runner):
    request = json.loads(blocks("docs/reference/http-api.md", "json")[0].text)
    save_with_pictures("request.json", json.dumps(request | {"assets": {"<a>": "a.png", "<b>": "b.png"}}))
    result = run_command("decide", "--request", "request.json", "--json")
    assert json.loads(result.out)["answers"]["pick"]["choice"] in ("a", "b")


PAGES_WITH_OWN_TEST = {
    "README.md",
    "docs/quickstart/catalogue.md",
    "docs/quickstart/research.md",
    "docs/how-to/ask.md",
    "docs/how-to/train.md",
    "docs/how-to/learn-from-mistakes.md",
    "docs/benchmarks.md",
    "docs/decoder.md",
}
OTHER_PAGES = [page for page in PAGES if page not in PAGES_WITH_OWN_TEST]


@pytest.mark.parametrize("page", [page for page in OTHER_PAGES if any(block.is_code for block in runnable(page))])
def test_the_code_of_every_other_page_runs(page, runner):
    assert len(runner.run(runnable(page))) == sum(block.is_code for block in runnable(page))


def test_only_the_pages_that_the_browser_tests_follow_need_a_browser():
    pages = [page for page in PAGES if any(block.needs_browser for block in blocks(page))]
    assert pages == ["docs/how-to/learn-from-mistakes.md", "docs/quickstart/browser-agent.md"]


@pytest.mark.parametrize(("page", "start"), NOT_RUN)
def test_an_exemption_names_exactly_one_block(page, start):
    assert sum(block.text.startswith(start) for block in blocks(page)) == 1


@pytest.mark.parametrize("page", PAGES)
def test_no_code_hides_in_a_block_of_another_language(page):
    others = [block for block in blocks(page) if not block.is_code]
    assert {block.language for block in others} <= {"", "text", "json", "yaml", "csv"}
    assert [block for block in others if re.search(r"^(iris-ray|from \S+ import|import) ", block.text, re.M)] == []
