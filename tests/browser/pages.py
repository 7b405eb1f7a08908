"""Small pages and canned replies for the tests of the Playwright helper."""

import base64
import io
from types import SimpleNamespace

from PIL import Image

from iris_ray import find_controls
from iris_ray.media.crops import crop
from iris_ray.protocol.replies import ChoiceAnswer

FAR = "<div style=height:3000px></div>"


def controls_of(page, html, **options):
    page.set_content(f"<!doctype html>{html}")
    return find_controls(page, **options)


def texts(page, html, **options):
    return [each.text for each in controls_of(page, html, **options).found.values()]


def names(page, html, **options):
    return [each.name for each in controls_of(page, html, **options).found.values()]


def plain_png(colour):
    Image.new("RGB", (20, 20), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def data_url(colour):
    return f"data:image/png;base64,{base64.b64encode(plain_png(colour)).decode()}"


def photo(colour, side=100):
    return f"<img src='{data_url(colour)}' alt='' width={side} height={side}>"


def sent_pictures(controls, **options):
    """What the server would cut for each control, or None."""
    request = controls.request(**options)

    def cut(criterion):
        if not (spec := request["crops"].get(criterion[: criterion.find(">") + 1])):
            return None
        image = Image.open(io.BytesIO(request["assets"][spec["asset"]])).convert("RGB")
        return crop(image, spec["box"], spec["scale"], margin=spec["margin"])

    return [cut(each) for each in request["questions"]["control"]["criteria"].values()]


def centres(pictures):
    return [each and each.getpixel((each.width // 2, each.height // 2)) for each in pictures]


def reply_with(*shares):
    probabilities = {str(place): share for place, share in enumerate(shares, 1)}
    choice = max(probabilities, key=probabilities.get)
    answer = ChoiceAnswer.model_construct(choice=choice, probabilities=probabilities, abstained=False)
    return SimpleNamespace(answers={"control": answer})
