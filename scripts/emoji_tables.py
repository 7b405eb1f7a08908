"""Writes the tables of the emoji benchmark: for each split, its own emoji as a catalogue, and their names as examples.

python scripts/emoji_tables.py NotoColorEmoji.ttf CLDR/common/annotations/en.xml OUT
"""

import csv
import random
import sys
from pathlib import Path
from xml.etree import ElementTree

from PIL import Image, ImageDraw, ImageFont

SPLITS = {"train": 160, "select": 20, "test": 60}
# Each time among other rivals.
ASKED = 3


def main(font_file: Path, annotations: Path, out: Path) -> None:
    font = ImageFont.truetype(font_file, 109)
    nodes = ElementTree.parse(annotations).iter("annotation")
    names = {node.attrib["cp"]: node.text for node in nodes if node.get("type") == "tts"}
    things = sorted(glyph for glyph in names if len(glyph) == 1 and 0x1F330 <= ord(glyph) <= 0x1F43E)
    random.Random(0).shuffle(things)
    things = [glyph for glyph in things if not 0x1F3FB <= ord(glyph) <= 0x1F3FF]  # The skin tones.
    out.mkdir(parents=True, exist_ok=True)
    for split, count in SPLITS.items():
        files = {things.pop(): f"{split}-{number}.png" for number in range(count)}
        for glyph, file in files.items():
            image = Image.new("RGB", (160, 160), "white")
            ImageDraw.Draw(image).text((12, 16), glyph, font=font, embedded_color=True)
            image.save(out / file)
        tables: dict[str, list[tuple[str | None, str]]] = {
            f"{split}-catalogue": [("id", "image"), *((file, file) for file in files.values())],
            split: [("text", "label"), *ASKED * [(names[glyph], file) for glyph, file in files.items()]],
        }
        for name, rows in tables.items():
            with (out / f"{name}.csv").open("w", newline="", encoding="utf-8") as table:
                csv.writer(table).writerows(rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
