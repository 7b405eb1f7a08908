"""Tasks on pages that are composed as text, from the phrase books and the word lists."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from iris_ray.datasets.converter import ConversionContext, Converter, Partition, RecordFields, RecordStats, seeded
from iris_ray.datasets.tasks.composed_tasks import TaskMaker
from iris_ray.datasets.tasks.grammar import shuffled
from iris_ray.datasets.tasks.icons import read_icons
from iris_ray.datasets.tasks.phrase_book import Intent, phrase_book
from iris_ray.datasets.tasks.task import Task
from iris_ray.errors import IrisError
from iris_ray.protocol.records import Row

# Of every 100 records, how many each maker gives with their answer, and how many without.
_MIX = {
    "literal": (3, 2),
    "role": (1, 0),
    "twin": (4, 1),
    "paraphrase": (31, 10),
    "synonym": (4, 0),
    "icon": (9, 1),
    "colour": (1, 0),
    "tagged_icon": (3, 1),
    "context": (24, 5),
}
_TURNS = [(maker, absent, n) for maker, counts in _MIX.items() for absent in (0, 1) for n in range(counts[absent])]


class KindCounts(RecordStats):
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, record: RecordFields) -> None:
        self._counts[record["kind"]] += 1

    def lines(self) -> list[str]:
        return [", ".join(f"{count:,} {kind}" for kind, count in sorted(self._counts.items()))]


def is_validation(split: str | None) -> bool:
    if split not in (None, "train", "val"):
        raise IrisError("--split is train or val")
    return split == "val"


class ComposedConverter(Converter):
    def __init__(
        self, context: ConversionContext, options: int = 16, split: str | None = None, icons: Path | None = None
    ) -> None:
        count = context.source.name
        if not count.isdecimal() or not int(count):
            raise IrisError("for composed, SOURCE is the number of records to generate, such as 500")
        super().__init__(context, [Partition(context.source)])
        self._count, self._options, self._validation = int(count), options, is_validation(split)
        self._icons = read_icons(icons) if icons else []

    def read(self, partition: Partition) -> Iterator[Row]:
        return (Row(partition.file, number, {}) for number in range(1, self._count + 1))

    def convert(self, fields: Any, row: Row) -> list[RecordFields]:
        rng = seeded(self.seed, self._validation, row.line)
        hundred, turn = divmod(row.line - 1, len(_TURNS))
        name, absent, number = shuffled(seeded(self.seed, hundred), _TURNS)[turn]
        maker, task = TaskMaker(rng, self._validation, self._options), None
        while not task or not (task.rivals or task.others):
            task = self._task(maker, name, hundred * _MIX[name][absent] + number)
            task = task.absent() if task and absent else task
            number += 1
        id = f"composed-{'val-' * self._validation}{self.seed}-{row.line}"
        return [task.record(rng, id, id, self._options)]

    def _task(self, maker: TaskMaker, name: str, number: int) -> Task | None:
        if name == "paraphrase":
            # The asks take turns, so that none is missed. An odd seed starts halfway.
            asks = _asks(self._validation)
            return maker.paraphrase(*asks[(self.seed * len(asks) // 2 + number) % len(asks)])
        if name == "tagged_icon":
            return maker.tagged_icon(self._icons) if self._icons else maker.icon()
        return getattr(maker, name)()

    def stats(self) -> RecordStats:
        return KindCounts()


@cache
def _asks(validation: bool) -> list[tuple[Intent, str]]:
    book = phrase_book(validation)
    return shuffled(seeded("asks"), [(intent, ask) for intent in (*book.controls, *book.topics) for ask in intent.asks])
