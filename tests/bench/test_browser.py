from itertools import product

import pytest

from iris_ray.bench import browser

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("without_ray")]


def test_miniwob_is_recorded_corrected_trained_on_and_played(siglip_folder, tmp_path):
    report = browser.bench_miniwob(str(siglip_folder), repeats=1, out=tmp_path)
    rows = {row["task"]: row for row in report.tables[1].rows}
    assert report.passed and len(rows) == 11 and (tmp_path / "trained/iris.json").exists()
    # The sample colour in the instruction has a click listener too, beside the four boxes.
    assert (rows["click-color"]["chance"], rows["click-test-2"]["chance"]) == (20, 50)
    assert rows["click-color"]["label match"] == 20 and rows["click-test-2"]["label match"] == 100


def test_a_scroll_encodes_only_what_is_new_or_cut(siglip_folder, tmp_path):
    # Plain squares look the same at both ratios. Text does not, and random weights would pick by its smoothing.
    # Their colours lie far apart, so that few picks are near ties that resampling can turn.
    colours = ["#" + "".join(digits) for digits in product("05af", repeat=3)][:60]
    links = "".join(
        f"<a href=# aria-label='link {n}' style='background: {each}'></a>" for n, each in enumerate(colours)
    )
    (tmp_path / "page.html").write_text(
        "<style>a {display: block; width: 32px; height: 32px; margin: 24px}</style>" + links
    )
    model = str(siglip_folder)
    new, _, scrolled, ratios = browser.bench_page(
        model, data=tmp_path / "page.html", repeats=1, count=20, baseline=model
    ).tables
    before, after = new.rows
    assert after["speed-up"] == before["seconds"] / after["seconds"]
    (row,) = scrolled.rows
    assert row["moved within the page"] == 0 and ratios.rows[0]["same pick"] >= ratios.rows[0]["questions"] - 2 >= 20
    assert 0 < row["newly visible"] <= row["encoded"] <= row["newly visible"] + row["at an edge, now or before"]
    assert row["encoded"] < row["controls"] - 5
