"""Draws and gathers the default model's pictures, and writes the table that `iris-ray data pictures` reads.

python scripts/picture_table.py NotoColorEmoji.ttf CLDR/common/annotations/en.xml ICON_SETS GROCERY OUT
"""

import csv
import json
import random
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import skimage.data
from PIL import Image, ImageDraw, ImageFont

from iris_ray.datasets.tasks.grammar import data, entries
from iris_ray.datasets.tasks.phrase_book import phrase_book
from iris_ray.media.pictures import load_picture, picture_from_bytes

DRAWINGS = data("drawings")
# Animals, plants, food, places and objects. U+1F950 to U+1F9AF are left to the benchmark.
EMOJI = [(0x1F330, 0x1F3F0), (0x1F400, 0x1F43F), (0x1F451, 0x1F462), (0x1F4BA, 0x1F4FC), (0x1F525, 0x1F52D)]
EMOJI += [(0x1F680, 0x1F6B2), (0x1F9C0, 0x1F9CB), (0x1F9E2, 0x1F9FF), (0x1FA70, 0x1FAD6)]
ICONS, COLOURS_A_WARE, SHOP_PHOTOS = 220, 7, 160


class Subject(NamedTuple):
    style: str
    family: str
    name: str
    picture: Image.Image | Path
    related: str = ""


def emoji(font_file: Path, annotations: Path) -> Iterator[Subject]:
    font, nodes = ImageFont.truetype(font_file, 109), list(ElementTree.parse(annotations).iter("annotation"))
    keywords = {node.attrib["cp"]: node.text or "" for node in nodes if not node.get("type")}
    for node in nodes:
        glyph = node.attrib["cp"]
        if node.get("type") and len(glyph) == 1 and any(low <= ord(glyph) <= high for low, high in EMOJI):
            image = Image.new("RGB", (160, 160), random.choice(entries(DRAWINGS["backgrounds"])))
            ImageDraw.Draw(image).text((12, 16), glyph, font=font, embedded_color=True)
            yield Subject("thing", f"emoji {ord(glyph) // 48}", node.text or "", image, keywords[glyph])


def drawn(svg: str, side: int, background: str) -> Image.Image:
    """An icon's file on a square, with a margin."""
    inner = svg[svg.index("<svg") :].replace("<svg", '<svg x="3" y="3"', 1)
    size = f'xmlns="http://www.w3.org/2000/svg" width="{side}" height="{side}" viewBox="0 0 30 30"'
    whole = f'<svg {size}><rect width="30" height="30" fill="{background}"/>{inner}</svg>'
    return load_picture(picture_from_bytes(whole.encode()), 10**7).convert("RGB").resize((side, side))


def icons(sets: Path) -> Iterator[Subject]:
    """As small as a toolbar has them."""
    wanted = sorted({icon for intent in phrase_book(False).controls for icon in intent.icons[:2]})
    tags = json.loads((sets / "lucide-static/tags.json").read_text(encoding="utf-8"))
    names = [name for name in wanted if name.replace(" ", "-") in tags and name.replace(" ", "").isalpha()]
    for name in sorted(names, key=lambda name: (name.count(" "), random.random()))[:ICONS]:
        ink, background = random.choice(entries(DRAWINGS["inks"])).split()
        svg = (sets / f"lucide-static/icons/{name.replace(' ', '-')}.svg").read_text(encoding="utf-8")
        image = drawn(svg.replace("currentColor", ink), random.choice([24, 32, 40]), background)
        yield Subject("icon", "icons", name, image, " ".join(tags[name.replace(" ", "-")]))


def coloured(sets: Path) -> Iterator[Subject]:
    colours = {name: entries(shades) for name, shades in DRAWINGS["colours"].items()}
    for ware, file in DRAWINGS["wares"].items():
        svg = (sets / f"mdi-svg/svg/{file}.svg").read_text(encoding="utf-8")
        for colour in random.sample([name for name in colours if name != "white"], COLOURS_A_WARE):
            filled = svg.replace("<svg", f'<svg width="24" height="24" fill="{random.choice(colours[colour])}"', 1)
            yield Subject("coloured", ware, f"{colour} {ware}", drawn(filled, 128, "white"))
    for (colour, shades), shape in product(colours.items(), ["ellipse", "rectangle", "rounded_rectangle"]):
        for number, shade in enumerate(shades):
            image = Image.new("RGB", (32, 32), "white")
            rounding = {"radius": 7} if shape.startswith("rounded") else {}
            getattr(ImageDraw.Draw(image), shape)((0, 0, 31, 31), fill=shade, outline="#ccc", **rounding)
            yield Subject("swatch", f"{shape} {number}", colour, image)


def photos(grocery: Path) -> Iterator[Subject]:
    def rows(name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((grocery / name).read_text(encoding="utf-8").splitlines()))

    items = {row["id"]: row for row in rows("catalogue.csv")}
    shots = [(row["product"], row["photo"]) for row in random.sample(rows("train.csv"), SHOP_PHOTOS)]
    for family, listed in {"catalogue": [(id, row["image"]) for id, row in items.items()], "shop": shots}.items():
        for id, file in listed:
            name, category = items[id]["name"].lower(), items[id]["category"].lower()
            # Nobody tells a variety or a brand's line from a thumbnail.
            plain = next((each for each in entries(DRAWINGS["groceries"]) if each in name), category)
            alike = [group for group in entries(DRAWINGS["lookalikes"]) if category.split()[-1] in group.split()]
            yield Subject("thing", family, plain, (grocery / file).absolute(), " ".join([name, category, *alike]))
    for name, file in DRAWINGS["photos"].items():
        yield Subject("thing", "shop", name, Path(skimage.data.__file__).with_name(file))


def main(font: Path, annotations: Path, icon_sets: Path, grocery: Path, out: Path) -> None:
    random.seed(0)
    subjects = [*emoji(font, annotations), *icons(icon_sets), *coloured(icon_sets), *photos(grocery)]
    out.mkdir(parents=True, exist_ok=True)
    with (out / "pictures.jsonl").open("w", encoding="utf-8") as table:
        for number, subject in enumerate(subjects):
            fields = subject._asdict()
            if isinstance(image := fields.pop("picture"), Image.Image):
                image.save(out / f"{number}.png")
                image = f"{number}.png"
            print(json.dumps(fields | {"image": str(image)}), file=table)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
