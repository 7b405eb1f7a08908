"""Tasks from a folder of saved pages."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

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
from iris_ray.datasets.tasks.page_tasks import PageTaskMaker
from iris_ray.datasets.tasks.phrase_book import phrase_book
from iris_ray.datasets.tasks.saved_pages import PageCache, PageReader, site_of
from iris_ray.protocol.record_files import held_out
from iris_ray.protocol.records import Row

# How often each maker is tried, and the share of its tasks that lose their answer.
_MIX = {"literal": (7, 0.3), "paraphrase": (16, 0.15), "icon": (16, 0.1), "context": (50, 0.18), "foreign": (2, 0)}
_CROPS_MIX = {"literal": (2, 0.12), "paraphrase": (1, 0.12)}
HELD_OUT = 0.14


class PagesConverter(Converter):
    chunk_rows = 16

    def __init__(
        self,
        context: ConversionContext,
        options: int = 16,
        tasks: int = 20,
        split: str | None = None,
        cache: Path | None = None,
        crops: Path | None = None,
    ) -> None:
        super().__init__(context, [Partition(context.source)])
        self._options, self._tasks, self.split = options, tasks, split
        self._cache = PageCache.of(cache, crops=crops)
        self._crops = self._cache.folder if self._cache and crops else None
        folder, validation = self.source if self.source.is_dir() else self.source.parent, is_validation(split)
        sites = {file: site_of(file, folder) for file in find_files(self.source, (".mhtml", ".html"))}
        self._sites = {f: site for f, site in sites.items() if not split or held_out(site, HELD_OUT) == validation}

    def read(self, partition: Partition) -> Iterator[Row]:
        return (Row(file, 1, {"site": site}) for file, site in self._sites.items())

    def convert_chunk(self, chunk: list[Row]) -> list[RowResult]:
        with ExitStack() as stack:
            self._reader = PageReader(self._cache, stack)
            return super().convert_chunk(chunk)

    def convert(self, fields: Any, row: Row) -> list[RecordFields]:
        controls = [each for each in self._reader.read(Path(str(row.file))).controls if each.picture or not self._crops]
        page = content_group(fields["site"], row.file.parent.name, row.file.name)
        rng, records = seeded(self.seed, page), dict[object, RecordFields]()
        maker = PageTaskMaker(rng, phrase_book(False), controls)
        # A kind that the page lacks is not made up for, or plain pages would give nothing but literal tasks.
        mix = _CROPS_MIX if self._crops else _MIX
        for name in rng.choices(list(mix), [tries for tries, _ in mix.values()], k=min(self._tasks, 2 * len(controls))):
            for task in filter(None, (getattr(maker, name)() for _ in range(4))):
                key = (name, task.answers[0] if task.answers else task.text)
                if not (shown := task.by_crops(self._crops, self._options) if self._crops else task):
                    break
                shown = shown.absent() if rng.random() < mix[name][1] else shown
                if key not in records and len(shown.others) > 1:
                    id = f"pages-{self.seed}-{page}-{len(records)}"
                    records[key] = shown.record(rng, id, fields["site"], self._options, full=bool(self._crops))
                    break
        return list(records.values())

    def stats(self) -> RecordStats:
        return KindCounts()
