"""Encoded candidates on disk, for exact search. A pool of millions takes no more memory than a small one."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iris_ray.data.mining import Content, EncodingJob

_SCAN_ROWS = 8192


@dataclass(frozen=True)
class Candidate:
    id: str
    shelf: str
    """A search stays on one shelf."""
    content: Content
    key: bytes
    vector_W: np.ndarray | None = None


class CandidateJob(EncodingJob):
    """Encodes a pool. `convert` pairs each segment with its `Candidate`."""

    chunk_rows = 128

    def finish(self, held: list[Candidate], vectors_NW: np.ndarray) -> list[Candidate]:
        return [replace(candidate, vector_W=vector_W) for candidate, vector_W in zip(held, vectors_NW, strict=True)]


class CandidateIndex:
    """Candidates of one shelf with the same content are one entry, whatever their ids."""

    def __init__(self, folder: Path, candidates: Iterable[Candidate]) -> None:
        self._folder = folder
        self._shelves: list[str] = []
        self._width = 0
        with closing(sqlite3.connect(folder / "index")) as database, database:
            database.executescript(
                """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
                CREATE TABLE entries (shelf, place, key, text, picture,
                    PRIMARY KEY (shelf, place), UNIQUE (shelf, key));
                CREATE TABLE ids (id PRIMARY KEY, shelf, place);"""
            )
            for candidate in candidates:
                self._add(database, candidate)

    def _add(self, database: sqlite3.Connection, candidate: Candidate) -> None:
        assert candidate.vector_W is not None
        if candidate.shelf not in self._shelves:
            self._shelves.append(candidate.shelf)
        shelf, self._width = self._shelves.index(candidate.shelf), len(candidate.vector_W)
        known = database.execute("SELECT place FROM entries WHERE shelf = ? AND key = ?", (shelf, candidate.key))
        (place,) = known.fetchone() or (None,)
        if place is None:
            with (self._folder / f"shelf-{shelf}").open("ab") as vectors:
                place = vectors.tell() // (4 * self._width)
                vectors.write(candidate.vector_W.astype(np.float32).tobytes())
            entry = (shelf, place, candidate.key, candidate.content.text, candidate.content.picture)
            database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", entry)
        database.execute("INSERT OR IGNORE INTO ids VALUES (?, ?, ?)", (candidate.id, shelf, place))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_database"}

    @cached_property
    def _database(self) -> sqlite3.Connection:
        # Immutable, it takes no lock, which a network file system may not offer.
        return sqlite3.connect(f"{(self._folder / 'index').as_uri()}?immutable=1", uri=True, check_same_thread=False)

    def find(self, id: str) -> tuple[int, int] | None:
        """The shelf's number, and the place on it."""
        return self._database.execute("SELECT shelf, place FROM ids WHERE id = ?", (id,)).fetchone()

    def shelf_name(self, shelf: int) -> str:
        return self._shelves[shelf]

    def content(self, shelf: int, place: int) -> Content:
        query = "SELECT text, picture FROM entries WHERE shelf = ? AND place = ?"
        return Content(*self._database.execute(query, (shelf, place)).fetchone())

    def scores(self, shelf: int, places: Sequence[int], query_W: np.ndarray) -> np.ndarray:
        vectors_NW = np.memmap(self._folder / f"shelf-{shelf}", np.float32, "r").reshape(-1, self._width)
        return vectors_NW[list(places)] @ query_W

    def nearest(self, shelf: int, queries_QW: np.ndarray, count: int) -> list[list[int]]:
        """For each query, the places of its best `count` entries, best first."""
        scores_QK, places_QK = np.empty((len(queries_QW), 0), np.float32), np.empty((len(queries_QW), 0), np.int64)
        with (self._folder / f"shelf-{shelf}").open("rb") as vectors:
            start = 0
            while len(block_NW := np.fromfile(vectors, np.float32, _SCAN_ROWS * self._width).reshape(-1, self._width)):
                block_QN = queries_QW @ block_NW.T
                best_QK = np.argpartition(-block_QN, min(count, len(block_NW)) - 1, axis=1)[:, :count]
                scores_QK = np.hstack([scores_QK, np.take_along_axis(block_QN, best_QK, 1)])
                places_QK = np.hstack([places_QK, best_QK + start])
                kept_QK = np.lexsort((places_QK, -scores_QK), axis=1)[:, :count]
                scores_QK = np.take_along_axis(scores_QK, kept_QK, 1)
                places_QK = np.take_along_axis(places_QK, kept_QK, 1)
                start += len(block_NW)
        return places_QK.tolist()
