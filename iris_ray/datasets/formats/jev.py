"""OneJev-Data and ImaJev-Bench: questions of every type about states that hold pictures."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, Field, Json, StrictBool, StrictInt, StrictStr

from iris_ray.datasets.converter import ConversionContext, FileConverter, RecordFields, content_group, find_files
from iris_ray.errors import RequestError
from iris_ray.media.pictures import load_picture, picture_from_path
from iris_ray.protocol.records import Row, check_record

_STILLS_PER_VIDEO = 4


class OneJevMedium(BaseModel):
    type: Literal["image", "video"]
    frames: list[Any] = []

    @property
    def count(self) -> int:
        return 1 if self.type == "image" else len(self.frames)


class OneJevImage(BaseModel):
    data: bytes = Field(alias="bytes")


class OneJevRow(BaseModel):
    id: str
    split: str | None = None
    state: Json[Any] | None
    question: Json[dict[str, Any]]
    target: Json[dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]]]
    media: Json[list[OneJevMedium] | None] | None
    images: list[OneJevImage] | None


class OneJevConverter(FileConverter):
    """Typed questions with graded targets, about states that hold pictures and videos."""

    chunk_rows = 16
    columns = tuple(OneJevRow.model_fields)

    def __init__(self, context: ConversionContext, split: str | None = None) -> None:
        super().__init__(context)
        self.split = split

    def files(self, source: Path, split: str | None) -> list[Path]:
        return find_files(source, [".parquet"])

    def wants(self, fields: Any) -> bool:
        return self.split in (None, fields.get("split"))

    def convert(self, fields: Any, row: Row) -> list[RecordFields]:
        decision = OneJevRow.model_validate(fields)
        if not (total := sum(decision.target.values())):
            raise RequestError("no label has any probability", ["target"])
        state, files = _with_stills(decision)
        expected = {label: share / total for label, share in decision.target.items()}
        record = {"state": state, "question": decision.question, "assets": files, "expected": expected}
        check_record(record, self.settings)
        assets = {name: self.pictures.add_file(data, name) for name, data in files.items()}
        # Several questions are asked of one state.
        group = content_group(state, [Path(path).name for path in assets.values()])
        return [{"id": decision.id, "group": group, **record, "assets": assets}]


def _with_stills(decision: OneJevRow) -> tuple[Any, dict[str, bytes]]:
    """The state with each video as its stills, and the file of each placeholder."""
    media, images = decision.media or [], decision.images or []
    if (wanted := sum(medium.count for medium in media)) != len(images):
        raise RequestError(f"media lists {wanted} pictures, and images holds {len(images)}")
    state, start = orjson.dumps(decision.state).decode(), 0
    files: dict[str, bytes] = {}
    for number, medium in enumerate(media, 1):
        if (placeholder := f"<{medium.type}:{number}>") not in state or not medium.count:
            raise RequestError(f"{placeholder} is empty, or missing from the state")
        frames = sorted(
            {round(still * (medium.count - 1) / (_STILLS_PER_VIDEO - 1)) for still in range(_STILLS_PER_VIDEO)}
        )
        names = [placeholder] if medium.type == "image" else [f"<video:{number}:{frame}>" for frame in frames]
        files |= {name: images[start + frame].data for name, frame in zip(names, frames, strict=True)}
        state = state.replace(placeholder, "".join(names))
        start += medium.count
    return orjson.loads(state), files


class ImaJevOption(BaseModel):
    value: StrictStr | StrictInt
    description: str | None = None


class ImaJevQuestion(BaseModel):
    type: Literal["choice", "boolean", "ordinal"]
    question: str
    options: list[ImaJevOption] = []
    levels: list[ImaJevOption] = []
    yes_description: str | None = None
    no_description: str | None = None


class ImaJevRequest(BaseModel):
    state: Any = None
    questions: tuple[ImaJevQuestion] = Field(alias="fields")


class ImaJevPhoto(BaseModel):
    path: str
    sha256: str


class ImaJevRow(BaseModel):
    id: str
    group_id: str
    images: list[ImaJevPhoto] = []
    request: ImaJevRequest
    gold: StrictBool | StrictInt | StrictStr | None


class ImaJevConverter(FileConverter):
    """A rule applied to values that a photo shows. An unknown answer is null, for every type."""

    chunk_rows = 32

    def __init__(self, context: ConversionContext, split: str | None = None) -> None:
        super().__init__(context)
        self.split = split

    def files(self, source: Path, split: str | None) -> list[Path]:
        public = source / "records/records-public.jsonl"
        return [public] if public.is_file() else super().files(source, split)

    def wants(self, fields: Any) -> bool:
        """The public test rows have no gold, which must not be read as "unknown"."""
        is_withheld = fields.get("gold_withheld", fields.get("split") == "test" and "gold" not in fields)
        return not is_withheld and self.split in (None, fields.get("split"))

    def convert(self, fields: Any, row: Row) -> list[RecordFields]:
        item = ImaJevRow.model_validate(fields)
        assets = {f"<image:{n}>": self._photo(photo, Path(str(row.file))) for n, photo in enumerate(item.images, 1)}
        state, photos = item.request.state or None, " ".join(assets)
        if assets:
            state = f"{photos}\n{state or ''}".strip() if isinstance(state, str | None) else [photos, state]
        question, expected = _imajev_question(item.request.questions[0], item.gold)
        record = {"id": item.id, "group": item.group_id, "state": state, "question": question, "assets": assets}
        record |= {"expected": expected, "allow_null": True}
        check_record(record, self.settings)
        return [record]

    def _photo(self, photo: ImaJevPhoto, records: Path) -> str:
        """Paths start from the data set's root, which is the folder above `records`."""
        root = records.parent if (records.parent / photo.path).exists() else records.parent.parent
        picture = picture_from_path(root / photo.path)
        if hashlib.sha256((root / photo.path).read_bytes()).hexdigest() != photo.sha256:
            raise RequestError(f"{picture.label} does not have the SHA-256 that the row gives")
        load_picture(picture, self.settings.max_picture_pixels)
        return picture.label


def _imajev_question(field: ImaJevQuestion, gold: bool | int | str | None) -> tuple[dict[str, Any], Any]:
    if field.type == "boolean":
        sides = {"true": field.yes_description, "false": field.no_description}
        described = {"criteria": sides} if any(sides.values()) else {}
        expected = ("no", "yes")[gold] if isinstance(gold, bool) else gold
        return {"type": "noul", "instructions": field.question, **described}, expected
    if field.type == "choice":
        criteria = {str(option.value): option.description for option in field.options}
        return {"type": "choice", "instructions": field.question, "criteria": criteria}, gold
    # A level's value need not be its place, and the question may speak of it.
    values = [level.value for level in field.levels]
    if gold is not None and gold not in values:
        raise RequestError(f"{gold!r} is not one of the levels", ["gold"])
    levels = [": ".join(filter(None, [str(level.value), level.description])) for level in field.levels]
    question = {"type": "score", "instructions": field.question, "criteria": levels}
    return question, None if gold is None else values.index(gold)
