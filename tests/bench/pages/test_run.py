import base64
import json

import pytest

from iris_ray.bench.pages import run
from iris_ray.errors import IrisError

pytestmark = pytest.mark.browser

PAGE = """<!doctype html><link rel=stylesheet href=style.css><img src=http://other.invalid/a.png>
<button id=save><b>Save draft</b></button> <button id=hidden>Secret plans</button>
<label><input type=checkbox id=terms> I agree</label>
<p style="margin-top: 2000px"><a id=out href=out.html>Sign out</a>"""
STYLE = "#hidden {display: none}"
TASKS = """sites:
- pages:
    {page}:
    - [literal, Click Save draft, "#save b"]
    - [literal, I agree, "#terms"]
    - [literal, Secret plans, "#hidden"]
    - [paraphrase, Log me out, "#out"]
    - [absent, Print the invoice]
    - [absent, Save as PDF]
"""


@pytest.fixture
def tasks(tmp_path):
    (tmp_path / "page.html").write_text(PAGE)
    (tmp_path / "style.css").write_text(STYLE)
    (tmp_path / "tasks.yaml").write_text(TASKS.format(page="page.html"))
    return tmp_path / "tasks.yaml"


def rows(table):
    return {row["method"]: row for row in table.rows}


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_each_method_is_scored_by_kind_and_written_out(tasks, siglip_folder, tmp_path):
    right, wrong = map(rows, run.bench_pages(str(siglip_folder), data=tasks, out=tmp_path / "out").tables)
    assert [*right] == ["default", "default, first choice", "no-pictures", "words", "answer is offered"]
    assert [round(right["words"][kind]) for kind in ("literal", "paraphrase", "absent", "all")] == [67, 100, 50, 67]
    assert right["answer is offered"]["all"] == 75 and right["words"]["icon"] is None
    assert (wrong["words"]["all"], wrong["words"]["clicks"], wrong["words"]["95% interval"]) == (25, 4, "4.6–69.9")
    assert [each["right"] for each in lines(tmp_path / "out/words.jsonl")] == [True, True, False, True, True, False]
    likeliest = lines(tmp_path / "out/default.jsonl")[0]["likeliest"]
    assert sum(each["probability"] for each in likeliest) == pytest.approx(1, abs=1e-3)


def test_a_cascade_is_compared_with_its_first_stage_and_across_efforts(tasks, tiny_model, tmp_path):
    tiny_model.save(tmp_path / "model")
    right, _, efforts = run.bench_pages(str(tmp_path / "model"), data=tasks).tables
    assert "independent" in rows(right)
    low, _, high = efforts.rows
    assert (low["answered at high"], high["answered at high"], high["warm / high"]) == (0, 100, 1)


def test_the_released_default_sees_its_answer_and_is_not_asked_twice(tasks, siglip_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "RELEASED_MODEL", str(siglip_folder))
    first = run.bench_pages(data=tasks, out=tmp_path, methods="released")
    below_the_fold = lines(tmp_path / "released.jsonl")[3]
    assert below_the_fold["controls"] == len(below_the_fold["answers"]) == 1
    monkeypatch.setattr(run, "ask_released", None)
    assert run.bench_pages(data=tasks, out=tmp_path, methods="released").tables == first.tables


def test_an_archive_keeps_its_styles_and_its_form_controls(tasks, tmp_path):
    parts = [
        ("text/html", "https://shop.invalid/cart#top", PAGE.replace("style.css", '"cid:css-1@mhtml.blink"')),
        ("text/css", "cid:css-1@mhtml.blink", STYLE),
    ]
    archive = "Content-Type: multipart/related; boundary=B\n\n" + "".join(
        f"--B\nContent-Type: {type}\nContent-Location: {address}\nContent-Transfer-Encoding: base64\n\n"
        f"{base64.b64encode(body.encode()).decode()}\n"
        for type, address, body in parts
    )
    (tmp_path / "page.mhtml").write_text(archive + "--B--\n")
    tasks.write_text(TASKS.format(page="page.mhtml"))
    assert rows(run.bench_pages(data=tasks, methods="words").tables[0])["answer is offered"]["all"] == 75


def test_a_selector_must_find_one_element(tasks):
    tasks.write_text(tasks.read_text().replace("#save b", "button"))
    with pytest.raises(IrisError, match="button finds 2 elements"):
        run.bench_pages(data=tasks, methods="words")
