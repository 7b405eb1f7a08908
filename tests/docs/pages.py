import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language=""):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [code.replace("\\\n", "") for kind, code in found if kind == language]


def commands(page):
    return [line for block in blocks(page) for line in block.splitlines() if line.startswith("iris-ray ")]
