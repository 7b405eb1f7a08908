import base64
import json

import numpy as np
import pytest
from blake3 import blake3
from PIL import Image

from iris_ray.errors import MissingPicturesError, RequestError
from iris_ray.media.cache import PictureCache
from iris_ray.media.pictures import picture_from_bytes, picture_from_image
from iris_ray.protocol import assets
from iris_ray.protocol.records import Row, parse_record
from iris_ray.protocol.requests import parse_json, parse_request
from iris_ray.protocol.settings import Settings
from iris_ray.train.examples import ExampleFile
from tests.support import choice, saved

PAGE = Image.fromarray(np.random.default_rng(0).integers(1, 256, (500, 800, 3), np.uint8))


def parse(crops, criteria=None, pages=None, cache=None, crop_margin=None, **limits):
    crops = {name: {"asset": "<p>", **each} for name, each in crops.items()}
    body = {"state": "x", "questions": choice(criteria or {name: name for name in crops}), "crops": crops}
    return parse_request(
        body,
        Settings(**limits),
        None,
        pages or {"<p>": picture_from_bytes(saved(PAGE))},
        cache,
        crop_margin=crop_margin,
    )


def options(request):
    return request.questions["q"].options


@pytest.fixture
def decoded(monkeypatch):
    calls, load = [], assets.load_picture
    monkeypatch.setattr(assets, "load_picture", lambda *given: calls.append(given) or load(*given))
    return calls


def test_boxes_in_fractions_of_the_picture_are_refused_but_a_tiny_one_among_others_is_not():
    fractions = {"<a>": {"box": [0, 0, 1, 1]}, "<b>": {"box": [0.1, 0.2, 0.3, 0.05], "scale": 2}}
    with pytest.raises(RequestError, match="lies between 0 and 1; give x, y, width and height in pixels") as refusal:
        parse(fractions)
    assert (refusal.value.status, refusal.value.loc) == (422, ("crops", "<b>", "box"))
    assert len(parse(fractions | {"<c>": {"box": [100, 100, 60, 40]}}).crops.pictures) == 3
    assert len(parse({"<a>": fractions["<a>"]}).crops.pictures) == 1


def test_crops_are_keyed_by_their_pixels_and_a_screenshot_is_decoded_once(decoded):
    page, scrolled = picture_from_bytes(saved(PAGE)), picture_from_bytes(saved(PAGE.crop((0, 50, 800, 500))))
    box = [100, 100, 60, 40]
    given = {"<a>": {"box": box}, "<b>": {"asset": "<same>", "box": [1, 1, 9, 9]}}
    given["<c>"] = {"asset": "<s>", "box": box, "origin": [0, 50]}
    pages, cache = {"<p>": page, "<same>": page, "<s>": scrolled}, PictureCache(2**24)
    cropped = options(request := parse(given, None, pages, cache))
    assert cropped["<a>"].key == cropped["<c>"].key == picture_from_image(PAGE.crop((94, 94, 166, 146))).digest
    assert cropped["<b>"].key != cropped["<a>"].key and len(decoded) == 2 and not request.warnings

    digests = {name: each._replace(source=None) for name, each in pages.items()}
    assert options(parse(given, None, digests, cache)) == cropped and len(decoded) == 2
    with pytest.raises(MissingPicturesError) as caught:
        parse(given, None, digests)
    assert caught.value.digests == sorted([page.digest, scrolled.digest])


def test_boxes_are_read_on_the_upright_picture():
    (exif := Image.Exif())[0x0112] = 6
    turned = {"<p>": picture_from_bytes(saved(PAGE.transpose(Image.Transpose.ROTATE_90), exif=exif))}
    given = {"<a>": {"box": [600, 100, 60, 40]}}
    assert options(parse(given, None, turned))["<a>"].key == options(parse(given))["<a>"].key


@pytest.mark.parametrize(
    ("content", "text"), [("<off>", "a"), ("<off> Buy", "Buy"), ("Buy <off> now", "Buy now"), (["<off>"], "a")]
)
@pytest.mark.parametrize("box", [[900, 5, 9, 9], [5, 5, 0, 0]])
def test_a_box_that_shows_nothing_leaves_the_text(content, text, box):
    request = parse({"<off>": {"box": box}, "<on>": {"box": [5, 5, 9, 9]}}, {"a": content, "b": "<on>"})
    assert not options(request)["a"].pictures and options(request)["a"].text.removeprefix("a: ") == text
    (warning,) = request.warnings
    assert "'<off>'" in warning and "scale" not in warning


def test_when_most_boxes_miss_a_warning_points_to_scale_and_origin():
    request = parse({f"<{x}>": {"box": [x, 5, 9, 9], "scale": 2} for x in (100, 500, 700)})
    assert request.warnings[1] == "2 of the 3 boxes miss the screenshot; check `scale` and `origin`."


def test_the_models_margin_applies_to_a_crop_that_gives_none():
    box = [100, 100, 60, 40]
    cropped = options(parse({"<a>": {"box": box}, "<b>": {"box": box, "margin": 0}}, crop_margin=20))
    assert [each.pictures[0].source.size for each in cropped.values()] == [(100, 80), (60, 40)]


def test_identical_buttons_tie_until_a_margin_tells_them_apart(tiny_siglip):
    page = PAGE.copy()
    for x in (100, 400):
        page.paste("grey", (x - 10, 90, x + 70, 150))

    def ask(**more):
        crops = {f"<{x}>": {"asset": "<p>", "box": [x, 100, 60, 40], **more} for x in (100, 400)}
        return tiny_siglip.system_one("x", choice(list(crops)), assets={"<p>": page}, crops=crops)

    assert (ask().answers["q"].choice, ask().answers["q"].ties) == ("p0", ["p1"])
    assert (wide := ask(margin=40)).answers["q"].ties == [] and wide.iris.encoded == 2


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("a", {"box": [1, 2, 3]}, "crops.a.box.*four finite numbers"),
        ("a", {"box": [1, 2, 3, "4"]}, "crops.a.box.3"),
        ("a", {"box": [1, 2, 3, float("inf")]}, "crops.a.box.3"),
        ("a", {"scale": 0}, "crops.a.scale"),
        ("a", {"scale": -2}, "crops.a.scale"),
        ("a", {"margin": -1}, "crops.a.margin"),
        ("a", {"zoom": 2}, "crops.a.zoom"),
        ("a", {"asset": "q"}, "crops.a.asset: there is no asset 'q'"),
        ("<p>", {}, "crops.<p>: an asset has this placeholder too"),
    ],
)
def test_a_bad_crop_is_named(name, change, message):
    with pytest.raises(RequestError, match=message) as caught:
        parse({name: {"box": [1, 2, 3, 4], **change}})
    assert caught.value.status == 422


def test_a_box_that_python_wrote_as_nan_is_named_too():
    with pytest.raises(RequestError, match=r"crops\.a\.box\.0") as caught:
        parse_json(json.dumps({"crops": {"a": {"asset": "p", "box": [float("nan"), 1, 1, 1]}}}).encode())
    assert caught.value.status == 422


@pytest.mark.parametrize("limit", ["max_crop_pixels", "max_request_pixels"])
def test_crops_cannot_multiply_a_screenshot_past_the_limits(limit):
    with pytest.raises(RequestError, match=limit):
        parse({f"<{x}>": {"box": [x, 0, 300, 300]} for x in range(20)}, **{limit: 10**6})


def row_with(boxes, folder):
    PAGE.save(folder / "page.png")
    crops = {f"<{place}>": {"asset": "<p>", "box": box} for place, box in enumerate(boxes)}
    fields = {"state": "x", "question": choice(list(crops))["q"], "assets": {"<p>": "page.png"}, "crops": crops}
    return Row(folder / "records.jsonl", 1, fields | {"expected": "p0"})


def test_one_box_that_shows_nothing_makes_a_bad_row(tmp_path):
    with pytest.raises(RequestError, match=r"crops\.<0>: the box lies outside"):
        parse_record(row_with([[900, 5, 9, 9], [5, 5, 9, 9], [50, 5, 9, 9]], tmp_path), Settings(), crop_margin=None)


def test_a_training_example_holds_no_pixels_and_needs_no_file(tmp_path):
    record = parse_record(row := row_with([[0, 0, 300, 300]], tmp_path), Settings(), crop_margin=None)
    packed = ExampleFile.pack(0, row, record)
    (tmp_path / "page.png").unlink()
    again = ExampleFile(tmp_path, [row.file], Settings(), None, None).record(packed)
    assert len(packed) < 1000 and again.question.options["p0"].key == record.question.options["p0"].key


def test_a_digest_is_the_one_in_the_manual_and_is_not_read_beside_a_file():
    def picture(**asset):
        request = parse_request(
            {"state": "<a>", "questions": choice(["a"]), "assets": {"<a>": asset}}, Settings(), crop_margin=None
        )
        return request.state.key

    data = saved(PAGE)
    uploaded = picture(data_base64=base64.b64encode(data).decode(), digest={"sha256": "theirs"})
    assert picture(digest=blake3(b"file " + data).hexdigest()) == uploaded
    with pytest.raises(RequestError, match="hexadecimal"):
        picture(digest=7)
