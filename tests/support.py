import base64
import io

import numpy as np
from PIL import Image

SIGLIP = "google/siglip-base-patch16-224"
TINY = "random:qwen3.5-tiny"


def noise(seed, size=(24, 24)):
    pixels = np.random.default_rng(seed).integers(0, 256, (3, 3, 3), np.uint8)
    return Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR)


def saved(image, format="PNG", **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def png(seed, size=(24, 24)):
    return saved(noise(seed, size))


def truncated_png(seed=0):
    """Its header is sound, so it fails only once it is decoded."""
    data = png(seed, (200, 200))
    return data[: len(data) // 2]


def inline(data):
    return {"type": "image", "format": "png", "data_base64": base64.b64encode(data).decode()}


def choice(criteria, **fields):
    """One question, named q. A list's options are named p0, p1, …"""
    named = criteria if isinstance(criteria, dict) else {f"p{index}": each for index, each in enumerate(criteria)}
    return {"q": {"type": "choice", "instructions": "Which one?", "criteria": named, **fields}}


def pictures(count, first=0):
    return [png(seed) for seed in range(first, first + count)]


def distance(first, second):
    """The largest difference between two choice answers' probabilities."""
    gaps = [abs(p - second.probabilities[name]) for name, p in first.probabilities.items()]
    return max(abs(first.null_probability - second.null_probability), *gaps)


def workbook(rows):
    from openpyxl import Workbook

    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()
