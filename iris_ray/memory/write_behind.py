"""Writes blocks on a thread, so that a slow store holds up only those who wait for it."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor

from iris_ray.memory.blocks import Block
from iris_ray.memory.files import Files
from iris_ray.memory.store import Blocks
from iris_ray.schema.errors import StoreError

logger = logging.getLogger(__name__)


class WriteBehind(Blocks):
    """A block can be listed and read from the moment that it is given."""

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="iris-store")
        self._coming: dict[tuple[str, str], Block] = {}
        self._going: set[tuple[str, str]] = set()
        self._failed = False

    def settled(self) -> Future[None]:
        """Done when all that was given so far is."""
        return self._thread.submit(lambda: None)

    def block_ids(self, space: str) -> list[str]:
        coming, going = ({id for each, id in list(ids) if each == space} for ids in (self._coming, self._going))
        return sorted((coming | set(super().block_ids(space))) - going)

    def read(self, space: str, id: str) -> Block:
        return self._coming.get((space, id)) or super().read(space, id)

    def write(self, space: str, block: Block) -> None:
        self._coming[space, block.id] = block
        self._thread.submit(self._write, space, block)

    def remove(self, space: str, id: str) -> None:
        self._going.add((space, id))
        self._thread.submit(self._remove, space, id)

    def _write(self, space: str, block: Block) -> None:
        try:
            super().write(space, block)
            self._failed = False
        except StoreError as error:
            logger.warning("%s. New candidates are kept in RAM alone.", error)
            self._failed = True
        finally:
            del self._coming[space, block.id]

    def _remove(self, space: str, id: str) -> None:
        if not self._failed:  # Or the block that it was merged into is not there.
            super().remove(space, id)
        self._going.discard((space, id))
