from pathlib import Path

import pytest
from PIL import Image, ImageColor

from iris_ray.datasets.tasks import saved_pages
from tests.commands import options

PEOPLE = ["Alice Wong", "Bruno Silva", "Chloe Park", "Dmitri Novak"]
ROWS = "".join(f"<tr><td>{name}<td><button>Edit</button>" for name in PEOPLE)
PAGE = f"""<nav><a href="https://shop.example/out">Sign out</a> <a href="https://shop.example/faq">FAQ</a></nav>
<button aria-label="Print" style="width: 30px; height: 30px"><i class="fa fa-print"></i></button><table>{ROWS}</table>
<script>document.body.innerHTML = ""</script>"""
MHTML = f"""Snapshot-Content-Location: https://www.shop.example/
MIME-Version: 1.0
Content-Type: multipart/related; type="text/html"; boundary="part"

--part
Content-Type: text/html
Content-Transfer-Encoding: binary
Content-Location: https://www.shop.example/

{PAGE}
--part--
"""


@pytest.mark.browser
@pytest.mark.parametrize(
    ("name", "content"), [("shop.example/a.html", PAGE), ("a.mhtml", MHTML)], ids=["html", "mhtml"]
)
def test_a_saved_page_gives_tasks_and_needs_no_browser_once_cached(convert, tmp_path, monkeypatch, name, content):
    (file := tmp_path / "pages" / name).parent.mkdir(parents=True)
    file.write_bytes(content.encode())
    arguments = ("pages", tmp_path / "pages", "--cache", tmp_path / "cache")
    records = convert(*arguments)
    monkeypatch.setattr(saved_pages, "chromium", None)
    assert convert(*arguments) == records and {record["group"] for record in records} == {"shop.example"}
    (cached,) = (tmp_path / "cache").iterdir()
    controls = saved_pages.SavedPage.model_validate_json(cached.read_bytes()).controls
    assert [each.unlabelled_hints for each in controls if each.name == "Print"] == [("print",)]
    rows = [record for record in records if record["kind"] == "context"]
    assert rows
    for record in rows:
        assert options(record)[record["expected"]].splitlines()[1].lower() in record["state"].lower()


@pytest.mark.browser
def test_with_crops_every_record_offers_so_many_pictures_and_no_words(convert, tmp_path):
    colours = {"Alpha": "red", "Bravo": "blue", "Delta": "lime", "Gamma": "aqua", "Omega": "yellow"}
    links = "".join(f'<p><a href="/{n}" style="background: {each}">{n} room</a>' for n, each in colours.items())
    (tmp_path / "pages").mkdir()
    (tmp_path / "pages/a.html").write_text(f"{links}<label>Zulu <input></label>")
    records = convert("pages", tmp_path / "pages", "--crops", tmp_path / "crops", "--options", 3)
    assert len(list((tmp_path / "crops").glob("*.png"))) == len(colours)
    assert all([*options(each).values()] == [*each["assets"]] and len(each["assets"]) == 3 for each in records)
    named = [(each, name) for each in records for name in colours if each["expected"] and name in each["state"]]
    assert named
    for record, name in named:
        crop = Image.open(tmp_path / "crops" / Path(record["assets"][f"<picture:{record['expected']}>"]).name)
        assert max(crop.getcolors(2**16))[1] == ImageColor.getrgb(colours[name])


def test_a_folder_without_pages_is_refused(convert, tmp_path):
    assert "holds no .mhtml or .html file" in convert.error("pages", tmp_path)
