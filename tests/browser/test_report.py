"""The evaluation report on a phone, and in the dark."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from tests.browser.inspector import PHONE
from tests.commands import run_command
from tests.evaluation.support import choice_row, write_rows

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def report(siglip_folder, tmp_path_factory):
    """Its file, and for each plot whether the legend lies over the axes."""
    folder, overlaps, save = tmp_path_factory.mktemp("report"), [], Figure.savefig

    def noting(figure, *arguments, **options):
        save(figure, *arguments, **options)
        (axes,) = figure.axes
        legend = axes.get_legend() or figure.legends[0]
        overlaps.append(legend.get_window_extent().overlaps(axes.get_window_extent()))

    records = write_rows(folder, [choice_row(index, id=f"{index}" * 60, expected="p0") for index in range(8)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", noting)
        models = "--model", siglip_folder, "--baseline", siglip_folder
        run_command("eval", records, *models, "--orders", 1, "--report", folder / "report.html")
    return folder / "report.html", overlaps


def test_no_legend_lies_over_its_plot(report):
    assert report[1] == [False] * 3


def test_on_a_phone_every_figure_is_whole_and_its_name_stays(browser, report):
    with browser.new_context(**PHONE) as context:
        (page := context.new_page()).goto(report[0].as_uri())
        assert page.locator("article").count() and page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator(".scroll").evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")
        page.add_style_tag(content="td { font-size: 40px }")
        assert page.locator(".scroll").first.evaluate("node => (node.scrollLeft = 999, node.scrollLeft)") > 0
        assert page.locator("tbody th").first.bounding_box()["x"] >= 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_text_and_the_plots_follow_the_theme(browser, report, scheme):
    with browser.new_context(color_scheme=scheme) as context:
        (page := context.new_page()).goto(report[0].as_uri())
        for part in "figure img", "table":
            pixels = np.asarray(Image.open(io.BytesIO(page.locator(part).first.screenshot())).convert("L"))
            ground = np.median(pixels)
            assert (ground < 64) == (scheme == "dark") and (abs(pixels - ground) > 170).sum() > 200
