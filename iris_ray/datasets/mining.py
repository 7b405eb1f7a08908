"""Hard-negative mining: a first-stage model, and an exact index of its vectors on disk."""

import sqlite3
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from iris_ray.datasets.converter import ConversionContext, FileConverter, RowResult
from iris_ray.engine.messages import EncodeBatch
from iris_ray.errors import IrisError, RequestError
from iris_ray.media.pictures import picture_from_path
from iris_ray.media.segments import Segment, segment
from iris_ray.memory.blocks import widen
from iris_ray.models.inputs import VectorType
from iris_ray.models.patchify import Patchifier
from iris_ray.protocol.settings import Settings
from iris_ray.storage.uri import shown

if TYPE_CHECKING:
    from iris_ray.engine.encoder import CandidateEncoder

_SPACE = "first stage"
_SCAN_ROWS = 8192


@dataclass(frozen=True)
class RetrievalItem:
    """A query or a candidate: a text, a picture's path, or both. What is absent is ""."""

    text: str
    picture: str

    @classmethod
    def under(cls, root: Path, text: str | None, picture: str | None) -> "RetrievalItem":
        return cls((text or "").strip(), str(root / picture) if picture else "")

    def segment(self) -> Segment:
        if not self.text and not self.picture:
            raise RequestError("there is neither a text nor a picture")
        return segment(*([picture_from_path(self.picture)] if self.picture else []), self.text)

    def to_content(self, placeholder: str, assets: dict[str, str]) -> str:
        """As a record holds it. Adds its picture to `assets`."""
        if self.picture:
            assets[placeholder] = self.picture
        return " ".join(filter(None, [self.picture and placeholder, self.text]))


class FirstStageEncoder:
    """Loads its model at the first call, in the process that makes it."""

    def __init__(self, settings: Settings) -> None:
        from iris_ray.models.source import find_model

        if "independent" not in (spec := find_model(settings.model).spec).encoders:
            raise IrisError(f"{shown(settings.model)} has no independent encoder, so it cannot be a first stage")
        local = Path(settings.model).expanduser()
        self._model = str(local.absolute()) if local.is_dir() else settings.model
        self.settings = settings
        # Of a hybrid's vectors, only its dual encoder's can be compared by their cosine.
        self._type: VectorType = "inherited" if spec.fuses_stages else "choice"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loaded"}

    @cached_property
    def _loaded(self) -> tuple[Patchifier, "CandidateEncoder"]:
        from iris_ray.engine.encoder import CandidateEncoder
        from iris_ray.models.loading import load_from_settings

        model = load_from_settings(self.settings, self._model)
        return model.backbone.preprocess, CandidateEncoder(model, self.settings)

    def patchifier(self) -> Patchifier:
        return self._loaded[0]

    def encode(self, segments: Sequence[Segment]) -> list[np.ndarray | RequestError]:
        """For each, a unit vector or why there is none."""
        if not segments:
            return []
        distinct = list({each.key: each for each in segments}.values())
        (encoded,) = self._loaded[1].encode([EncodeBatch(self._type, {"high": _SPACE}, distinct, len(distinct))])
        results: dict[bytes, np.ndarray | RequestError] = dict(encoded.errors)
        if block := encoded.blocks.get(_SPACE):
            vectors_NW = widen(block.values_TW)
            vectors_NW = vectors_NW / np.linalg.norm(vectors_NW, axis=1, keepdims=True).clip(1e-12)
            results.update(zip(block.keys, vectors_NW, strict=True))
        return [results[each.key] for each in segments]


@dataclass(frozen=True)
class IndexEntry:
    id: str
    corpus: str
    """A search stays within one corpus."""
    content: RetrievalItem
    key: bytes
    vector_W: np.ndarray | None = None


class CandidateIndex:
    """Candidates of one corpus with the same content are one entry, whatever their ids."""

    def __init__(self, folder: Path, candidates: Iterable[IndexEntry]) -> None:
        self._folder = folder
        self._corpora: list[str] = []
        self._width = 0
        with closing(sqlite3.connect(folder / "index")) as database, database:
            database.executescript(
                """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
                CREATE TABLE entries (corpus, position, key, text, picture,
                    PRIMARY KEY (corpus, position), UNIQUE (corpus, key));
                CREATE TABLE ids (id PRIMARY KEY, corpus, position);"""
            )
            for candidate in candidates:
                self._add(database, candidate)

    def _add(self, database: sqlite3.Connection, candidate: IndexEntry) -> None:
        assert candidate.vector_W is not None
        if candidate.corpus not in self._corpora:
            self._corpora.append(candidate.corpus)
        corpus, self._width = self._corpora.index(candidate.corpus), len(candidate.vector_W)
        known = database.execute("SELECT position FROM entries WHERE corpus = ? AND key = ?", (corpus, candidate.key))
        (position,) = known.fetchone() or (None,)
        if position is None:
            with (self._folder / f"corpus-{corpus}").open("ab") as vectors:
                position = vectors.tell() // (4 * self._width)
                vectors.write(candidate.vector_W.astype(np.float32).tobytes())
            entry = (corpus, position, candidate.key, candidate.content.text, candidate.content.picture)
            database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", entry)
        database.execute("INSERT OR IGNORE INTO ids VALUES (?, ?, ?)", (candidate.id, corpus, position))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_database"}

    @cached_property
    def _database(self) -> sqlite3.Connection:
        # Immutable, it takes no lock, which a network file system may not offer.
        return sqlite3.connect(f"{(self._folder / 'index').as_uri()}?immutable=1", uri=True, check_same_thread=False)

    def find(self, id: str) -> tuple[int, int] | None:
        """The corpus's number, and the position in it."""
        return self._database.execute("SELECT corpus, position FROM ids WHERE id = ?", (id,)).fetchone()

    def corpus_name(self, corpus: int) -> str:
        return self._corpora[corpus]

    def content(self, corpus: int, position: int) -> RetrievalItem:
        query = "SELECT text, picture FROM entries WHERE corpus = ? AND position = ?"
        return RetrievalItem(*self._database.execute(query, (corpus, position)).fetchone())

    def scores(self, corpus: int, positions: Sequence[int], query_W: np.ndarray) -> np.ndarray:
        vectors_NW = np.memmap(self._folder / f"corpus-{corpus}", np.float32, "r").reshape(-1, self._width)
        return vectors_NW[list(positions)] @ query_W

    def nearest(self, corpus: int, queries_QW: np.ndarray, count: int) -> list[list[int]]:
        """For each query, the positions of its best `count` entries, best first."""
        scores_QK, positions_QK = np.empty((len(queries_QW), 0), np.float32), np.empty((len(queries_QW), 0), np.int64)
        with (self._folder / f"corpus-{corpus}").open("rb") as vectors:
            start = 0
            while len(block_NW := np.fromfile(vectors, np.float32, _SCAN_ROWS * self._width).reshape(-1, self._width)):
                block_QN = queries_QW @ block_NW.T
                best_QK = np.argpartition(-block_QN, min(count, len(block_NW)) - 1, axis=1)[:, :count]
                scores_QK = np.hstack([scores_QK, np.take_along_axis(block_QN, best_QK, 1)])
                positions_QK = np.hstack([positions_QK, best_QK + start])
                kept_QK = np.lexsort((positions_QK, -scores_QK), axis=1)[:, :count]
                scores_QK = np.take_along_axis(scores_QK, kept_QK, 1)
                positions_QK = np.take_along_axis(positions_QK, kept_QK, 1)
                start += len(block_NW)
        return positions_QK.tolist()


class EncodingConverter(FileConverter):
    """Encodes a chunk at once. `convert` gives one pair a row: a segment, and what `finish` needs beside its vector."""

    encoder: FirstStageEncoder

    def __init__(self, context: ConversionContext, split: str | None = None) -> None:
        super().__init__(context, split)
        self.wants_gpu = context.settings.device != "cpu"

    @abstractmethod
    def finish(self, pending: list[Any], vectors_NW: np.ndarray) -> list[Any]:
        """One output for each good row of a chunk."""

    def encode_chunk(self, results: list[RowResult]) -> list[RowResult]:
        """Takes what `convert_chunk` gave."""
        pairs = {row: result.outputs[0] for row, result in enumerate(results) if not result.error}
        vectors = {}
        for row, vector in zip(pairs, self.encoder.encode([each for each, _ in pairs.values()]), strict=True):
            if isinstance(vector, RequestError):
                results[row] = RowResult(results[row].origin, error=str(vector))
            else:
                vectors[row] = vector
        if vectors:
            outputs = self.finish([pairs[row][1] for row in vectors], np.stack(list(vectors.values())))
            for row, output in zip(vectors, outputs, strict=True):
                results[row] = RowResult(results[row].origin, [output])
        return results
