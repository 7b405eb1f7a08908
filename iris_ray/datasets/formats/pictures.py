"""Tasks about the pictures of a table, each a few times among different options."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from iris_ray.datasets.converter import ConversionContext, FileConverter, RecordFields, RecordStats, seeded, valid_rows
from iris_ray.datasets.formats.composed import KindCounts, is_validation
from iris_ray.datasets.tasks.composed_tasks import TaskMaker
from iris_ray.datasets.tasks.picture_tasks import PictureTaskMaker, Subject
from iris_ray.datasets.tasks.task import Task
from iris_ray.datasets.tasks.wording import say
from iris_ray.errors import RequestError
from iris_ray.protocol.record_files import held_out
from iris_ray.protocol.records import Row

_HELD_OUT, _ABSENT = 0.12, 0.2


def _group(subject: Mapping[str, Any]) -> str:
    """There are too few colours to withhold any, so swatches are split by their shape."""
    return str(subject.get("family" if subject.get("style") == "swatch" else "name"))


class PicturesConverter(FileConverter):
    def __init__(self, context: ConversionContext, options: int = 32, split: str | None = None) -> None:
        super().__init__(context)
        self._options, self._validation, self.split = options, is_validation(split), split
        placed = (self._subject(subject, row) for subject, row in valid_rows(self.rows(), Subject))
        self._subjects = [subject for subject in placed if Path(subject.image).is_file()]

    def wants(self, fields: Any) -> bool:
        return not self.split or held_out(_group(fields), _HELD_OUT) == self._validation

    def convert(self, fields: Any, row: Row) -> list[RecordFields]:
        subject, rng = self._subject(Subject.model_validate(fields), row), seeded(self.seed, row.line)
        if subject not in self._subjects:
            raise RequestError(f"{subject.image} does not exist")
        maker = PictureTaskMaker(rng, self._validation, self._subjects, self._options)
        scene = maker.scene(subject)
        tasks = [scene() for _ in range(rng.randint(2, 3))]
        if rng.random() < 0.4:
            task = self._word_task(rng)
            tasks += [maker.decorated(task), maker.decorated(task)]
        tasks = [task.absent() if rng.random() < _ABSENT else task for task in tasks]
        tasks = [task for task in tasks if task.rivals or task.others]
        records = [self._record(rng, task, f"{row.line}-{number}", subject) for number, task in enumerate(tasks)]
        if subject.style == "thing" and rng.random() < 0.2:
            records += self._nouls(rng, row, subject, *maker.unlike(subject, subject.name, 1))
        return records

    def _record(self, rng: Random, task: Task, id: str, subject: Subject) -> RecordFields:
        return task.record(rng, f"pictures-{self.seed}-{id}", _group(vars(subject)), self._options)

    def _word_task(self, rng: Random) -> Task:
        maker, task = TaskMaker(rng, self._validation, self._options // 2), None
        while not task:
            intent = rng.choice([each for each in (*maker.book.controls, *maker.book.topics) if each.asks])
            task = maker.context() if rng.random() < 0.6 else maker.paraphrase(intent, rng.choice(intent.asks))
        return replace(task, use_names=False)

    def _nouls(self, rng: Random, row: Row, *shown: Subject) -> list[RecordFields]:
        """Asks of each picture whether it shows the first."""
        question = {"type": "noul", "instructions": say(rng, "is_pictured", shown[0].name)}
        return [
            {"id": f"picture/pictures-{self.seed}-{row.line}-{answer}", "kind": "picture", "group": shown[0].name}
            | {"state": "<photo>", "question": question, "assets": {"<photo>": subject.image}, "expected": answer}
            for subject, answer in zip(shown, ("yes", "no"), strict=False)
        ]

    @staticmethod
    def _subject(subject: Subject, row: Row) -> Subject:
        return subject.model_copy(update={"image": str(row.file.parent / subject.image)})

    def stats(self) -> RecordStats:
        return KindCounts()


class BlindPicturesConverter(PicturesConverter):
    """The tasks on pages without their pictures, so that a model learns when words leave the answer open."""

    def convert(self, fields: Any, row: Row) -> list[RecordFields]:
        subject, rng = self._subject(Subject.model_validate(fields), row), seeded(self.seed, row.line)
        task = PictureTaskMaker(rng, self._validation, self._subjects, self._options).scene(subject)()
        id = f"blind-{self.seed}-{row.line}"
        return [task.record(rng, id, _group(vars(subject)), self._options, blind=True)] if task.lookalikes else []
