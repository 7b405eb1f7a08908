"""Fits the gate of an untrained dual encoder, and prints the entry to paste into its family's `fitted_gates`.

    python scripts/fit_gate.py MODEL GROCERY NotoColorEmoji.ttf CLDR/common/annotations/en.xml

GROCERY holds catalogue.csv (id, name, category, image) and train.csv (photo, product) from the Grocery Store Dataset.
The benchmarks ask for its catalogue pictures by name and by validation photo, so neither question is asked here.
"""

import argparse
import csv
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from iris_ray.media.segments import segment
from iris_ray.models.dual_encoder.backbone import DualEncoder, FittedGate
from iris_ray.models.loading import load_model
from iris_ray.models.templates import BOTH, PICTURE, TEXT

Thing = tuple[tuple[str, Image.Image], tuple[str, Image.Image]]
"""One thing as a state would put it, and as an option would."""

PHRASES = ("{}", "{}", "a photo of {}", "find the {}", "Which one is {}?")
BUTTONS = {
    "Sign in": "log into my account", "Add to cart": "put it in the basket", "Search": "look something up",
    "Cancel": "cancel the order", "Next": "go to the next page", "Download": "download the file",
    "Checkout": "pay for my items", "Settings": "open the settings", "Help": "get help", "Share": "share this post",
    "Delete": "remove this item", "Subscribe": "subscribe to the newsletter", "Print": "print the ticket",
    "Save": "save my changes", "Upload": "upload a photo", "Contact us": "contact the shop", "Play": "play the video",
    "Filter": "filter the results", "Book now": "book a room", "Reply": "reply to the message",
}  # fmt: skip
LINKS = {
    "News": "see the latest headlines", "Events": "see what is coming up", "Documentation": "read the manual",
    "Orders": "list my past purchases", "Gift cards": "buy a voucher", "Recipes": "find something to cook",
    "Weather": "check the forecast", "Flights": "look for plane tickets", "Forum": "join the discussion",
    "Sport": "see the football results", "Podcasts": "listen to an episode", "Courses": "browse the classes",
    "Billing": "manage my payments", "Security": "protect my account", "Releases": "see the new versions",
    "Team": "meet the staff", "Offers": "show the deals", "Library": "browse the books", "FAQ": "see common questions",
    "Opening hours": "find out when it is open", "Insurance": "insure my trip", "History": "see what I did earlier",
    "Partners": "see who they work with", "Status": "check for outages", "Music": "browse the songs",
}  # fmt: skip
FIELDS = {
    "City": "enter the town", "Quantity": "say how many I want", "Subject": "give the topic",
    "Company": "enter my employer", "Comment": "leave a remark", "Destination": "say where I am going",
    "Amount": "enter the sum to send", "Job title": "enter my occupation", "Website": "enter my site's URL",
    "Weight": "say how heavy it is", "Guests": "say how many people are coming", "Licence plate": "identify my car",
    "Description": "describe the problem", "Tags": "add some keywords", "Departure": "say when I leave",
    "Tax number": "enter the VAT id", "Allergies": "say what I cannot eat", "Budget": "set a spending limit",
    "Nickname": "choose a display name", "Time zone": "set my local time",
}  # fmt: skip


def groceries(folder: Path, wording: str, in_studio: bool = False) -> Iterator[Thing]:
    """Asked for by `name`, among near twins, or more loosely by `category`, with one product of each.

    The options are other photos from the shop, or else `in_studio`, which are far less like the state.
    """
    photos = defaultdict(list)
    for row in csv.DictReader((folder / "train.csv").read_text().splitlines()):
        photos[row["product"]].append(folder / row["photo"])
    for row in {
        row[wording]: row for row in csv.DictReader((folder / "catalogue.csv").read_text().splitlines())
    }.values():
        paths = (photos[row["id"]][2], folder / row["image"]) if in_studio else photos[row["id"]][:2]
        first, second = (Image.open(path).convert("RGB") for path in paths)
        yield (random.choice(PHRASES).format(row[wording]), first), (row["name"], second)


def emoji(font_file: Path, annotations: Path) -> Iterator[Thing]:
    font = ImageFont.truetype(font_file, 109)
    words: dict[str, dict[str, str]] = defaultdict(dict)
    for node in ElementTree.parse(annotations).iter("annotation"):
        words[node.attrib["cp"]][node.get("type", "keywords")] = node.text or ""
    things = [glyph for glyph in words if len(glyph) == 1 and 0x1F330 <= ord(glyph) <= 0x1F43F]

    def draw(glyph: str, background: str, angle: float) -> Image.Image:
        image = Image.new("RGB", (160, 160), background)
        ImageDraw.Draw(image).text((12, 16), glyph, font=font, embedded_color=True)
        return image.rotate(angle, Image.Resampling.BICUBIC, fillcolor=background)

    for glyph in random.sample(things, 96):
        tilted = draw(glyph, random.choice(["lightblue", "khaki", "grey"]), random.uniform(-40, 40))
        asked = random.choice(PHRASES).format(words[glyph]["tts"])
        yield (asked, tilted), (words[glyph]["keywords"].replace(" |", ","), draw(glyph, "white", 0))


def buttons() -> Iterator[Thing]:
    def draw(label: str) -> Image.Image:
        image = Image.new("RGB", (160, 56), "white")
        pen = ImageDraw.Draw(image)
        pen.rounded_rectangle((6, 6, 154, 50), random.randint(0, 20), random.choice(["navy", "green", "black", "red"]))
        pen.text((80, 28), label, "white", ImageFont.load_default(20), anchor="mm")
        return image

    for label, goal in BUTTONS.items():
        yield (goal, draw(label)), (label, draw(label))


def page_controls() -> Iterator[Thing]:
    """As `find_controls` offers them: a tight crop, and a label that starts with the tag."""

    def draw(tag: str, label: str) -> Image.Image:
        font, inset = ImageFont.load_default(random.randint(13, 18)), random.randint(8, 20)
        width = random.randint(220, 420) if tag == "input text" else round(font.getlength(label)) + 2 * inset
        paper, ink = random.choice([("white", "navy"), ("whitesmoke", "black"), ("royalblue", "white")])
        if tag == "input text":
            paper, ink = "white", "grey"
        image = Image.new("RGB", (width, random.randint(32, 52)), paper)
        pen = ImageDraw.Draw(image)
        if tag != "a":
            pen.rounded_rectangle((1, 1, image.width - 2, image.height - 2), random.randint(0, 12), outline="silver")
        pen.text((inset, image.height / 2), label, ink, font, anchor="lm")
        return image

    for tag, goals in (("button", BUTTONS), ("a", LINKS), ("input text", FIELDS)):
        for label, goal in goals.items():
            crop = draw(tag, label)
            yield (random.choice([goal, f'Click "{label}"']), crop), (f"{tag} {label}", crop)


@torch.no_grad()
def embed(backbone: DualEncoder, content: str | Image.Image) -> Tensor:
    if isinstance(content, str):
        return backbone.encode("choice", [backbone.tokenize("choice", segment(content), {})], ["high"])["high"][0]
    return backbone.encode_images([backbone.preprocess(content)])[0].vectors["high"]


def cosines(backbone: DualEncoder, things: list[Thing]) -> Tensor:
    """[state kind, state, option kind, option]"""
    sides = []
    for views in zip(*things, strict=True):
        text_NW = torch.stack([embed(backbone, text) for text, _ in views])
        picture_NW = torch.stack([embed(backbone, image) for _, image in views])
        sides.append(torch.stack([text_NW, picture_NW, F.normalize(text_NW + picture_NW, dim=-1)]))
    return torch.einsum("anw,bmw->anbm", *sides)


def questions(
    cosine: Tensor, state_kinds: list[int], option_kinds: list[int], size: int, count: int = 1500
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Four in five have an answer, in first place. Half mix kinds of option and half do not."""

    def draw(kinds: list[int], columns: int) -> Tensor:
        return torch.tensor(kinds)[torch.randint(len(kinds), (count, columns))]

    ranking_BN = torch.rand(count, cosine.shape[1]).argsort()
    answered_B = torch.rand(count) < 0.8
    options_BK = torch.where(answered_B[:, None], ranking_BN[:, :size], ranking_BN[:, 1 : size + 1])
    state_kind_B1 = draw(state_kinds, 1)
    mixed_B1 = torch.rand(count, 1) < 0.5
    kind_BK = torch.where(mixed_B1, draw(option_kinds, size), draw(option_kinds, 1))
    return cosine[state_kind_B1, ranking_BN[:, :1], kind_BK, options_BK], state_kind_B1, kind_BK, answered_B


def fit(sets: list[tuple[Tensor, list[int], list[int]]], logit_scale: float) -> FittedGate:
    torch.manual_seed(0)
    batches = [questions(*each, size) for each in sets for size in (1, 2, 4, 8, 16, 64) if size < each[0].shape[1]]
    log_scale, gate = torch.zeros(3, 3, requires_grad=True), torch.tensor([1.0, -1.0], requires_grad=True)
    offset = torch.stack([cosine.mean(dim=(1, 3)) for cosine, *_ in sets]).mean(dim=0).requires_grad_()
    # Text against a picture keeps the model's own scale, so those probabilities are the model's own.
    free = torch.ones(3, 3).index_put((torch.tensor([TEXT, PICTURE]), torch.tensor([PICTURE, TEXT])), torch.zeros(2))
    optimiser = torch.optim.Adam([{"params": [log_scale, gate], "lr": 0.03}, {"params": [offset], "lr": 0.003}])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 600)
    for _ in range(600):
        optimiser.zero_grad()
        for cosine_BK, state_kind_B1, kind_BK, answered_B in batches:
            scale = (log_scale * free).exp()
            pairing = (state_kind_B1, kind_BK)
            logits_BK = (cosine_BK - offset[pairing]) * scale[pairing] * logit_scale
            coverage_B = gate[0] * logits_BK.amax(dim=-1) + gate[1] * torch.tensor(cosine_BK.shape[1] / 16).log()
            choosing = -(logits_BK.log_softmax(dim=-1)[:, 0] * answered_B).mean()
            (choosing + F.binary_cross_entropy_with_logits(coverage_B, answered_B.float())).backward()
        optimiser.step()
        schedule.step()
    scales, offsets, (slope, per_log_k) = (
        x.detach().double().round(decimals=3).tolist() for x in (scale, offset, gate)
    )
    return FittedGate(scales, offsets, slope, per_log_k)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    for name in ("grocery", "font", "annotations"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--no-page-controls", action="store_true", help="as for SigLIP's gate")
    args = parser.parse_args()
    backbone = load_model(args.model, device="cpu", precision="fp32").backbone
    if not isinstance(backbone, DualEncoder):
        parser.error(f"{args.model} is not a dual encoder")

    random.seed(0)
    every_kind = [TEXT, PICTURE, BOTH]
    sources = [
        (groceries(args.grocery, "name"), every_kind, every_kind),
        (groceries(args.grocery, "category"), every_kind, every_kind),
        (emoji(args.font, args.annotations), every_kind, every_kind),
        (buttons(), every_kind, every_kind),
        (groceries(args.grocery, "name", in_studio=True), [PICTURE], every_kind),
        (groceries(args.grocery, "category", in_studio=True), [PICTURE], every_kind),
    ]
    if not args.no_page_controls:
        # To SigLIP 2, any picture of words is close to any text, so a gate fitted without these accepts most controls.
        sources.append((page_controls(), [TEXT], [BOTH]))
    sets = [(cosines(backbone, list(things)), states, options) for things, states, options in sources]
    gate = fit(sets, backbone.module.logit_scale.exp().item())
    print(f'# {args.model}\n"{backbone.weights_id}": {gate},')


if __name__ == "__main__":
    main()
