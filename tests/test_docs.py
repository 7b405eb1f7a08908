import re
from pathlib import Path

from iris_ray.schema.settings import ServerSettings
from tests.support import png

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_page_lists_every_setting_and_no_other():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(ServerSettings.model_fields)


def test_every_link_between_pages_leads_somewhere():
    links = [page.parent / target for page in PAGES for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []


def test_the_python_examples_run(tmp_path, monkeypatch, capsys, siglip_folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IRIS_RAY_MODEL", str(siglip_folder))
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/shoe.png").write_bytes(png(0))
    examples = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]
    ours = [code for code in examples if "from iris_ray import Iris" in code]
    for code in ours:
        exec(code, {})
        assert re.match("shoe.png|none of these", capsys.readouterr().out)
    assert ours
