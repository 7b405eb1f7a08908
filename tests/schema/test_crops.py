import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from iris_ray.schema import crops
from iris_ray.schema.crops import crop, cut_crops, parse_crops, pixel_box
from iris_ray.schema.errors import RequestError
from iris_ray.schema.pictures import picture_from_bytes, picture_from_image
from tests.support import saved

PAGE = Image.fromarray(np.random.default_rng(0).integers(1, 256, (500, 800, 3), np.uint8))


@pytest.mark.parametrize(
    ("box", "more", "pixels"),
    [
        ((100, 100, 60, 40), {}, (94, 94, 166, 146)),
        ((100, 100, 10, 2), {}, (81, 77, 129, 125)),
        ((100.4, 99.6, 60.2, 40), {}, (94, 94, 166, 146)),
        ((0, 490, 10, 30), {}, (0, 481, 29, 500)),
        ((100, 100, 60, 10), {"scale": 2}, (188, 162, 332, 258)),
        ((150, 1100, 60, 40), {"origin": (50, 1000)}, (94, 94, 166, 146)),
        ((150, 1100, 60, 40), {"origin": (50, 1000), "scale": 0.5}, (47, 47, 83, 73)),
    ],
)
def test_a_box_is_padded_grown_and_clipped_in_its_own_units(box, more, pixels):
    cut = crop(PAGE, box, **more)
    assert (cut.size, cut.tobytes()) == (PAGE.crop(pixels).size, PAGE.crop(pixels).tobytes())


def test_a_long_crop_shrinks_to_336_units():
    assert crop(PAGE, (10, 100, 660, 88)).size == (336, 50)
    assert crop(PAGE.resize((1600, 1000)), (10, 100, 660, 88), scale=2).size == (672, 100)


@pytest.mark.parametrize("box", [(-1, -1, -1, -1), (5, 5, 0, 9), (800, 5, 9, 9), (5, 502, 9, 9), (-9, 5, 9, 9)])
def test_padding_does_not_rescue_a_box_that_shows_nothing(box):
    with pytest.raises(RequestError, match=r"has no area|lies outside the 800 × 500 picture"):
        crop(PAGE, box)


@given(st.tuples(*[st.floats(-900, 900)] * 4), st.floats(0.01, 4))
def test_a_crop_is_never_empty_too_long_or_off_the_picture(box, scale):
    if (pixels := pixel_box(PAGE.size, box, scale)) is not None:
        assert 0 <= pixels[0] < pixels[2] <= 800 and 0 <= pixels[1] < pixels[3] <= 500
        assert 1 <= min(size := crop(PAGE, box, scale).size) <= max(size) <= round(336 * scale)


def test_crops_are_keyed_by_their_pixels_and_a_screenshot_is_decoded_once(monkeypatch):
    decoded, load = [], crops.load_picture
    monkeypatch.setattr(crops, "load_picture", lambda *given: decoded.append(given) or load(*given))
    page, scrolled = picture_from_bytes(saved(PAGE)), picture_from_bytes(saved(PAGE.crop((0, 50, 800, 500))))
    box = [100, 100, 60, 40]
    given = {"a": {"asset": "p", "box": box}, "b": {"asset": "same", "box": [1, 1, 9, 9]}}
    given["c"] = {"asset": "s", "box": box, "origin": [0, 50]}
    cut = cut_crops(parse_crops(given), {"p": page, "same": page, "s": scrolled}, 10**6)
    assert cut["a"].digest == cut["c"].digest == picture_from_image(PAGE.crop((94, 94, 166, 146))).digest
    assert cut["b"].digest != cut["a"].digest and len(decoded) == 2


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("a", {"box": [1, 2, 3]}, "crops.a.box"),
        ("a", {"box": [1, 2, 3, "4"]}, "crops.a.box.3"),
        ("a", {"box": [1, 2, 3, float("inf")]}, "crops.a.box.3"),
        ("a", {"box": [900, 2, 3, 4]}, "crops.a.box: the box lies outside"),
        ("a", {"scale": 0}, "crops.a.scale"),
        ("a", {"zoom": 2}, "crops.a.zoom"),
        ("a", {"asset": "q"}, "crops.a.asset: there is no asset 'q'"),
        ("p", {}, "crops.p: an asset has this placeholder too"),
    ],
)
def test_a_bad_crop_is_named(name, change, message):
    with pytest.raises(RequestError, match=message):
        cut_crops(
            parse_crops({name: {"asset": "p", "box": [1, 2, 3, 4], **change}}), {"p": picture_from_image(PAGE)}, 1
        )
