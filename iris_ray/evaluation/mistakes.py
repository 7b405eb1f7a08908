"""The most confident wrong picks, read back from the file with their pictures as thumbnails."""

import base64
import heapq
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from iris_ray.evaluation.grades import Graded
from iris_ray.evaluation.judging import Judgement, right_picks
from iris_ray.schema.errors import RequestError
from iris_ray.schema.pictures import Picture, load_picture
from iris_ray.schema.record_files import read_rows
from iris_ray.schema.records import Record, parse_record
from iris_ray.schema.segments import Segment, segment
from iris_ray.schema.settings import Settings
from iris_ray.schema.wire import Effort

MAX_MISTAKES = 24
_MAX_PICTURES, _MAX_EXPECTED, _MAX_CHARS = 3, 3, 400
_STATE_SIDE, _OPTION_SIDE = 360, 180


@dataclass(frozen=True)
class Shown:
    name: str
    text: str = ""
    pictures: Sequence[str] = ()
    """As data URLs."""
    pictures_left_out: int = 0


@dataclass(frozen=True)
class Mistake:
    id: str
    line: int
    confidence: float | None
    instructions: Shown
    state: Shown
    picked: Shown
    expected: list[Shown]
    expected_left_out: int


def worst_mistakes(graded: Sequence[Graded], effort: Effort, file: Path, settings: Settings) -> list[Mistake]:
    judged = ((each.line, each.grades[0][effort].judgement) for each in graded)
    wrong = ((line, judgement) for line, judgement in judged if not judgement.right)
    worst = dict(heapq.nlargest(MAX_MISTAKES, wrong, key=lambda pair: pair[1].confidence or 0))
    found = {}
    for row in read_rows(file):
        if row.line in worst:
            try:
                found[row.line] = _mistake(parse_record(row, settings), row.line, worst[row.line], settings)
            except RequestError:
                continue  # A picture has gone since it was asked about, or came from the store and does not decode.
    return [found[line] for line in worst if line in found]


def _mistake(record: Record, line: int, judgement: Judgement, settings: Settings) -> Mistake:
    def option(name: str | None) -> Shown:
        if name is None:
            return Shown("none of these")
        if record.question.type == "text":
            return Shown("", _cut(name))
        content = record.question.options.get(name, segment())
        return _shown(name, content, _OPTION_SIDE, settings)

    expected = right_picks(record.target)
    return Mistake(
        _cut(record.id),
        line,
        judgement.confidence,
        _shown("", record.question.instructions, _OPTION_SIDE, settings),
        _shown("", record.request.state, _STATE_SIDE, settings),
        option(judgement.pick),
        [option(name) for name in expected[:_MAX_EXPECTED]],
        len(expected[_MAX_EXPECTED:]),
    )


def _shown(name: str, content: Segment, side: int, settings: Settings) -> Shown:
    text = "" if content.text == name else content.text.removeprefix(f"{name}: ")
    thumbnails = [_thumbnail(picture, side, settings) for picture in content.pictures[:_MAX_PICTURES]]
    return Shown(_cut(name), _cut(text), thumbnails, len(content.pictures[_MAX_PICTURES:]))


def _thumbnail(picture: Picture, side: int, settings: Settings) -> str:
    image = load_picture(picture, settings.max_picture_pixels).copy()
    image.thumbnail((side, side))
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_CHARS else text[:_MAX_CHARS] + "…"
