"""Tasks that someone has written for saved pages, or for pages of their own invention."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Annotated, Any

from blake3 import blake3
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from iris_ray.client.control import control_text
from iris_ray.datasets.converter import (
    ConversionContext,
    Converter,
    Partition,
    RecordFields,
    RecordStats,
    RowResult,
    content_group,
    find_files,
    seeded,
)
from iris_ray.datasets.formats.composed import KindCounts, is_validation
from iris_ray.datasets.formats.pages import HELD_OUT
from iris_ray.datasets.tasks.grammar import shuffled, words
from iris_ray.datasets.tasks.saved_pages import PageCache, PageReader, site_of
from iris_ray.datasets.tasks.task import Option, Task, WrittenTask, interleaved
from iris_ray.errors import IrisError, RequestError, invalid_field
from iris_ray.protocol.record_files import held_out
from iris_ray.protocol.records import Row
from iris_ray.storage.yaml_files import read_yaml

# This share is also asked without its answer, so that no wording gives an absent task away.
_ALSO_ABSENT = 0.1
_ABSENT_AMONG_CROPS = 0.15
"""Most other tasks cannot be answered by a crop, so the absent ones would outnumber them."""
_PAGE_DIGEST_BYTES, _CONTROL_DIGEST_BYTES = 6, 3


class WrittenPage(BaseModel):
    controls: list[str] | None = None
    """None for a saved page, which is named by the digest of its file."""
    tasks: list[WrittenTask]
    """An answer is a control's `control_digest`, or on an invented page its number from 1."""


def control_digest(text: str, earlier: int = 0) -> str:
    """It names a saved page's control without quoting the page. `earlier` counts its text with other pictures."""
    return blake3(text.encode() + b"\n" * earlier).hexdigest(_CONTROL_DIGEST_BYTES)


class WrittenConverter(Converter):
    chunk_rows = 16

    def __init__(
        self,
        context: ConversionContext,
        options: int = 16,
        split: str | None = None,
        pages: Path | None = None,
        cache: Path | None = None,
        pictures: Path | None = None,
        supply: Path | None = None,
        crops: Path | None = None,
    ) -> None:
        super().__init__(context, [Partition(file) for file in find_files(context.source, (".yaml",))])
        self._options, self._validation, self.split = options, is_validation(split), split
        self._cache = PageCache.of(cache, pictures, crops)
        folder = self._cache.folder if self._cache else None
        self._pictures, self._crops = pictures and folder, crops and folder
        self._prefix = "supplied" if supply else "pictured" if pictures else "written"
        self._supplied = _read_supplied(supply) if supply else None
        self._saved = {
            blake3(file.read_bytes()).hexdigest(_PAGE_DIGEST_BYTES): (file.absolute(), site_of(file, folder))
            for folder in ([pages] if pages else [])
            for file in find_files(folder, (".mhtml", ".html"))
        }

    def read(self, partition: Partition) -> Iterator[Row]:
        for number, (name, page) in enumerate(read_yaml(partition.file, as_text=True).items(), 1):
            group = self._saved[name][1] if name in self._saved else name
            in_split = not self.split or held_out(group, HELD_OUT) == self._validation
            if in_split and (name in self._saved or not (self._pictures or self._crops)):
                yield Row(partition.file, number, {"name": name, "group": group, "page": page})

    def convert_chunk(self, chunk: list[Row]) -> list[RowResult]:
        with ExitStack() as stack:
            self._reader = PageReader(self._cache, stack)
            return super().convert_chunk(chunk)

    def convert(self, fields: Any, row: Row) -> list[RecordFields]:
        page, name = WrittenPage.model_validate(fields["page"]), content_group(fields["name"], row.file.parent.name)
        rng, records = seeded(self.seed, name), list[RecordFields]()
        controls, targets = self._controls(fields["name"], page)
        # A task whose answer another browser or collector words otherwise is left out.
        for written in (each for each in page.tasks if controls.keys() >= {*each.answers}):
            if self._supplied is not None and (written.answers or written.text not in self._supplied):
                continue
            same = {targets.get(answer) for answer in written.answers} - {None}
            others = [
                each for id, each in controls.items() if id not in written.answers and targets.get(id) not in same
            ]
            answers, others = [controls[answer] for answer in written.answers], shuffled(rng, others)
            task = Task(written.kind, written.text, answers, _rivals(written.text, answers, others), others)
            shown = task.by_crops(self._crops, self._options) if self._crops else task
            for each in self._versions(shown, rng) if shown and others else ():
                id = f"{self._prefix}-{self.seed}-{name}-{len(records)}"
                records.append(each.record(rng, id, fields["group"], self._options, full=bool(self._crops)))
        return records

    def _versions(self, task: Task, rng: Random) -> list[Task]:
        if self._crops and not task.answers:
            return [task] if rng.random() < _ABSENT_AMONG_CROPS else []
        if self._supplied is None:
            return [task, task.absent()] if task.answers and rng.random() < _ALSO_ABSENT else [task]
        # Writers reach for the same few absent tasks, which a model would learn to refuse on any page.
        return [replace(task, kind="paraphrase", answers=[Option(name=rng.choice(self._supplied[task.text]))])]

    def _controls(self, name: str, page: WrittenPage) -> tuple[dict[str, Option], dict[str, str | None]]:
        """By what an answer calls it: each control, and where it leads."""
        if page.controls is not None:
            return {str(number): Option(name=text) for number, text in enumerate(page.controls, 1)}, {}
        if name not in self._saved:
            raise RequestError(f"no saved page in --pages has the digest {name}")
        controls, targets, pictures_by_text = {}, {}, defaultdict[str, list[str | None]](list)
        for each in self._reader.read(self._saved[name][0]).controls:
            text = control_text(each.role, each.name, each.hints, each.state, each.context)
            picture = str(self._pictures / each.picture) if self._pictures and each.picture else None
            if picture not in (pictures := pictures_by_text[text]):
                pictures.append(picture)
            id = control_digest(text, pictures.index(picture))
            if id not in controls or not self._crops or each.picture:
                controls[id] = Option(name=text, picture=each.picture if self._crops else picture)
            targets[id] = each.target
        return controls, targets

    def stats(self) -> RecordStats:
        return KindCounts()


def _read_supplied(file: Path) -> dict[str, list[str]]:
    controls_by_task = TypeAdapter(dict[str, Annotated[list[str], Field(min_length=1)]])
    try:
        return controls_by_task.validate_python(read_yaml(file, as_text=True))
    except ValidationError as error:
        raise IrisError(f"{file}: {invalid_field(error)}") from None


def _rivals(task: str, answers: Sequence[Option], others: Sequence[Option]) -> list[Option]:
    """In turn: those that share the task's rarest words, the answer's twins, and the controls of its row."""
    frequency = Counter(word for each in others for word in words(each.text))
    lines = [each.text.partition("\n") for each in others]

    def by_overlap(texts: Sequence[str]) -> list[Option]:
        overlaps = [
            math.fsum(frequency[word] ** -0.5 for word in words(task) & words(text) & frequency.keys())
            for text in texts
        ]
        return [others[place] for place in sorted(range(len(others)), key=lambda p: -overlaps[p]) if overlaps[place]]

    line, _, context = answers[0].text.partition("\n") if answers else ("", "", "")
    twins = [each for each, parts in zip(others, lines, strict=True) if parts[0] == line]
    row = [each for each, parts in zip(others, lines, strict=True) if context and parts[2][:20] == context[:20]]
    return interleaved(
        by_overlap([parts[0] for parts in lines]), by_overlap([each.text for each in others]), twins, row
    )
