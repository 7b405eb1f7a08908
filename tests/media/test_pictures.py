import io
import os
import struct
import threading
import unicodedata
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin

from iris_ray.errors import RequestError
from iris_ray.media import cache, pictures
from iris_ray.media.pictures import (
    count_pixels,
    find_pictures,
    load_picture,
    picture_from_bytes,
    picture_from_image,
    picture_from_path,
)
from iris_ray.media.pixels import PixelBudget
from iris_ray.storage.lru import LRUCache
from tests.media.profiles import DISPLAY_P3
from tests.support import noise, png, saved, truncated_png

LIMIT = 150_000_000
PHOTO = noise(1, (48, 32))


def load(data):
    image = load_picture(picture_from_bytes(data), LIMIT)
    assert image.mode == "RGB"
    return np.asarray(image).astype(int)


def gap(data, expected):
    return np.abs(load(data) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "AVIF", "TIFF", "BMP", "GIF"])
def test_every_format_gives_the_same_picture(format):
    assert gap(saved(PHOTO, format, **({} if format == "TIFF" else {"quality": 95})), PHOTO) < 5


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (5, "TRANSPOSE"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_a_turned_picture_is_set_upright_once(format, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert gap(saved(PHOTO.transpose(Image.Transpose[stored]), format, exif=exif), PHOTO) < 6


@pytest.mark.parametrize("exif", [b"Exif\0\0garbage", b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12\x01"])
def test_malformed_exif_is_ignored(exif):
    assert gap(saved(PHOTO, "JPEG", exif=exif, quality=95), PHOTO) < 5


def heic(image, **options):
    pillow_heif.from_pillow(image).save(buffer := io.BytesIO(), quality=95, chroma=444, **options)
    return buffer.getvalue()


def test_a_phones_heic_is_upright_and_in_srgb():
    assert gap(heic(PHOTO), PHOTO) < 5
    (exif := Image.Exif())[0x0112] = 6
    assert gap(heic(PHOTO.transpose(Image.Transpose.ROTATE_90), exif=exif.tobytes()), PHOTO) < 5
    red = heic(Image.new("RGB", (64, 64), (234, 51, 35)), icc_profile=DISPLAY_P3)
    assert gap(red, Image.new("RGB", (64, 64), "red")) < 5


def test_a_heic_is_refused_from_its_header_if_huge_and_also_if_it_understates_its_size():
    data = heic(noise(0, (128, 128)))
    size = data.index(b"ispe") + 8
    huge, small = (data[:size] + struct.pack(">II", side, side) + data[size + 8 :] for side in (13_000, 64))
    with pytest.raises(RequestError, match="max_picture_pixels"):
        count_pixels(picture_from_bytes(huge), LIMIT)
    for bad in small, data[:-40]:
        with pytest.raises(RequestError, match="cannot be decoded"):
            load(bad)


def _palette():
    image = Image.new("P", (2, 2), 1)
    image.putpalette([255, 0, 0, 0, 0, 0])
    return image


@pytest.mark.parametrize(
    "data",
    [
        saved(Image.new("RGBA", (2, 2), (0, 0, 0, 0))),
        saved(Image.new("RGBA", (2, 2), (0, 0, 0, 0)), "WEBP", lossless=True),
        saved(Image.new("LA", (2, 2), (0, 0))),
        saved(_palette(), transparency=1),
        saved(_palette(), "GIF", transparency=1),
        saved(Image.new("RGB", (2, 2), (1, 2, 3)), transparency=(1, 2, 3)),
        saved(Image.new("L", (2, 2), 7), transparency=7),
        saved(Image.new("I;16", (2, 2), 7), transparency=7),
    ],
    ids=["RGBA", "WebP", "LA", "palette", "GIF", "RGB key", "grey key", "16-bit key"],
)
def test_what_is_transparent_becomes_white(data):
    assert (load(data) == 255).all()


def test_half_transparent_black_becomes_grey():
    assert (load(saved(Image.new("RGBA", (2, 2), (0, 0, 0, 128)))) == 127).all()


@pytest.mark.parametrize(
    ("format", "dtype", "white"),
    [("PNG", "<u2", 65535), ("TIFF", ">u2", 65535), ("TIFF", "i4", 65535), ("TIFF", "f4", 1)],
)
def test_deep_grey_keeps_its_shades(format, dtype, white):
    grey = PHOTO.convert("L")
    assert gap(saved(Image.fromarray((np.asarray(grey) / 255 * white).astype(dtype)), format), grey) < 0.01


@pytest.mark.parametrize("brightest", [1.02, 4, 260])
def test_float_grey_that_overshoots_its_range_does_not_go_black(brightest):
    ramp = np.linspace(0, brightest, 256, dtype="f4")[None]
    assert load(saved(Image.fromarray(ramp), "TIFF"))[0, :, 0].tolist() == list(range(256))


def test_a_deep_tiff_whose_white_is_zero_is_not_a_negative():
    data = saved(Image.fromarray(np.array([[0, 65535]], "<u2")), "TIFF")
    black_is_zero, white_is_zero = (struct.pack("<HHIH", 262, 3, 1, value) for value in (1, 0))
    assert load(data.replace(black_is_zero, white_is_zero))[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_pixels(options):
    for seed in range(8):
        data = saved(noise(seed, (64, 64)), "JPEG", **options)
        assert (load(data[:-2]) == load(data)).all()
    for end in (-30, *([data.rindex(b"\xff\xd3")] if "restart_marker_blocks" in options else [])):
        with pytest.raises(RequestError, match="cannot be decoded"):
            load(data[:end])


def test_a_png_may_hold_megabytes_of_xmp():
    (info := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    assert gap(saved(PHOTO, pnginfo=info), PHOTO) == 0


def test_transparency_costs_one_more_copy_of_the_pixels():
    picture = picture_from_bytes(saved(Image.new("RGBA", (8, 8), (0, 0, 0, 128))))
    before = Image.core.get_stats()["new_count"]
    load_picture(picture, LIMIT)
    assert Image.core.get_stats()["new_count"] - before == 2


def test_threads_decode_small_pictures_together_and_large_ones_in_turn(monkeypatch):
    def meet(image):
        try:
            return barrier.wait() >= 0
        except threading.BrokenBarrierError:
            return False

    monkeypatch.setattr(pictures, "flatten", meet)
    for budget, patience, together in ((2 * 24 * 24, 60, True), (100, 0.3, False)):
        barrier = threading.Barrier(2, timeout=patience)
        monkeypatch.setattr(pictures, "_IN_FLIGHT", PixelBudget(budget))
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(load_picture, [picture_from_bytes(png(0))] * 2, [LIMIT] * 2)) == [together] * 2


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_keeps_its_colours(format):
    assert gap(saved(PHOTO.convert("CMYK"), format), PHOTO) < 5


def test_an_animation_gives_its_first_frame():
    first, second = Image.new("RGB", (4, 4), "red"), Image.new("RGB", (4, 4), "blue")
    assert gap(saved(first, "GIF", save_all=True, append_images=[second]), first) == 0


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"<html></html>", "is a <html> document"),
        (b"<svg><g></svg>", "cannot be decoded: mismatched tag"),
        (saved(PHOTO, "PPM"), "not a PNG, JPEG"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "cannot be decoded"),
        (truncated_png(), "cannot be decoded"),
    ],
)
def test_a_bad_picture_is_refused_with_its_cause(data, cause):
    with pytest.raises(RequestError, match=f"photo.*{cause}"):
        load_picture(picture_from_bytes(data, "photo"), LIMIT)


@pytest.mark.parametrize(
    ("size", "cause"),
    [((13_000, 13_000), "max_picture_pixels"), ((10**5, 10**5), "max_picture_pixels"), ((70_000_000, 1), "a side")],
)
def test_a_huge_picture_is_refused_from_its_header(size, cause):
    data = bytearray(png(0))
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(RequestError, match=cause) as refusal:
        count_pixels(picture_from_bytes(bytes(data)), LIMIT)
    assert refusal.value.status == 413


def test_the_key_of_pixels_covers_size_and_colours_but_not_the_mode():
    keys = [
        picture_from_image(image).digest
        for image in (Image.new("L", (2, 8)), Image.new("RGB", (2, 8)), Image.new("L", (4, 4)), _palette())
    ]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


def test_a_file_and_its_bytes_share_a_key(tmp_path):
    (tmp_path / "a.png").write_bytes(png(0))
    assert picture_from_path(tmp_path / "a.png").digest == picture_from_bytes(png(0)).digest


def test_a_settled_file_is_read_once_until_it_is_overwritten(tmp_path, monkeypatch):
    (path := tmp_path / "a.bmp").write_bytes(saved(noise(0), "BMP"))
    assert cache.picture_segment(path) is not cache.picture_segment(path)
    monkeypatch.setattr("iris_ray.storage.local._SETTLED_NS", -1)
    before = cache.picture_segment(path)
    assert cache.picture_segment(path) is before
    path.write_bytes(saved(noise(1), "BMP"))
    os.utime(path, (1, 1))
    assert cache.picture_segment(path).key != before.key
    with pytest.raises(RequestError, match="changed while"):
        load_picture(before.pictures[0], LIMIT)


def test_bytes_are_hashed_once_and_short_lived_ones_never_take_each_others_key(monkeypatch):
    data = png(0)
    assert cache.picture_segment(data) is cache.picture_segment(data)
    monkeypatch.setattr(cache, "_byte_strings", LRUCache(5_000))
    assert len({cache.picture_segment(b"%d" % number).key for number in range(100)}) == 100
    assert len(cache._byte_strings) < 10


@pytest.mark.parametrize(
    ("name", "cause"), [("absent.png", "No such file"), (".", "not a file"), ("a\0.png", "not a valid path")]
)
def test_a_bad_path_is_named(tmp_path, name, cause):
    with pytest.raises(RequestError, match=cause):
        cache.picture_segment(tmp_path / name)


@pytest.mark.parametrize("on_disk", ["NFC NFD", "NFD NFC", "NFD NFD", "NFC NFC"])
@pytest.mark.parametrize("given", ["NFC", "NFD"])
def test_an_accent_finds_its_file_however_either_is_spelled(tmp_path, on_disk, given):
    (file := tmp_path.joinpath(*map(unicodedata.normalize, on_disk.split(), ["thé", "café.png"]))).parent.mkdir()
    file.write_bytes(png(0))
    (picture,) = cache.picture_segment(tmp_path / unicodedata.normalize(given, "thé/café.png")).pictures
    assert pictures.file_bytes(picture) == png(0) and Path(picture.label).exists()


def test_a_folder_gives_its_pictures_in_any_letter_case_and_no_hidden_files(tmp_path):
    for name in ("b.JPG", "sub dir/é.png", "._b.JPG", ".cache/c.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found, others = ([path.relative_to(tmp_path) for path in paths] for paths in find_pictures(tmp_path))
    assert (found, others) == ([Path("b.JPG"), Path("sub dir/é.png")], [Path("notes.txt")])


def test_a_folder_is_searched_through_links_but_not_round_a_loop_and_shows_broken_ones(tmp_path):
    for name in ("photos", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.png").touch()
    for name, target in {"linked": "../elsewhere", "loop": ".", "b.png": "absent.png", "gone": "absent"}.items():
        (tmp_path / "photos" / name).symlink_to(target)
    folder = tmp_path / "photos"
    assert find_pictures(folder) == ([folder / "b.png", folder / "linked/a.png"], [folder / "gone"])
