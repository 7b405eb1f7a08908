"""Served requests and their corrections, in one SQLite file under a size budget."""

import errno
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from iris_ray.datasets.recorded_requests import RecordedRequest, answer_confidence, answer_text, item_digests
from iris_ray.errors import MissingPicturesError, RequestError, StoreError
from iris_ray.protocol.json_text import dumps, loads
from iris_ray.storage.files import URI_START

FILE = "recording.sqlite"
FORMAT = 1
WRITE_TIMEOUT_SECONDS = 2
"""How long a decision waits for its recording."""
_SUMMARY_CHARS = 200
_RANKED_AT_ONCE = 200
_TABLES = f"""
pragma auto_vacuum = full;
begin immediate;
create table if not exists requests (
    number integer primary key autoincrement,
    id text unique, time real, split_group text, summary text, request blob, reply blob);
create table if not exists labels (number integer, question text, record blob, primary key (number, question));
create table if not exists pictures (digest text primary key, file blob);
create table if not exists uses (number integer, digest text, primary key (number, digest)) without rowid;
create index if not exists users on uses (digest);
create table if not exists confidences (
    number integer, question text, confidence real, primary key (number, question)) without rowid;
create index if not exists least_confident on confidences (confidence);
pragma user_version = {FORMAT};
commit;
"""

RecordingState = Literal["ok", "full", "failing"]


@dataclass(frozen=True)
class RecordingStatus:
    state: RecordingState = "ok"
    nbytes: int = 0


class QueuePlace(NamedTuple):
    """A question's place in the review queue. The default lies before the first."""

    confidence: float = -1
    number: int = 0
    question: str = ""


class _FullError(StoreError):
    """The budget or the disk has no room."""


class RecordingStore:
    """Each call is one transaction on a connection of its own, so threads and processes may share a recording."""

    def __init__(self, folder: str | Path, budget_bytes: int = 0) -> None:
        if URI_START.match(str(folder)):
            raise StoreError("a recording needs a local folder, not a URI")
        self.file, self._budget = Path(folder).expanduser().absolute() / FILE, budget_bytes
        self._status = RecordingStatus()
        self._busy_since: float | None = None

    @property
    def status(self) -> RecordingStatus:
        """As the latest `add` of this object found it. It touches no file, so any call that hangs shows too."""
        since = self._busy_since
        is_stuck = since is not None and time.monotonic() - since > WRITE_TIMEOUT_SECONDS
        return replace(self._status, state="failing") if is_stuck else self._status

    def check_writable(self) -> None:
        with self._open(write=True):
            pass

    def add(self, entry: RecordedRequest, files: Mapping[str, bytes]) -> None:
        """`files` are by the hex of their digests. Raises MissingPicturesError for one that is nowhere."""
        try:
            self._add(entry, files)
            self._status = replace(self._status, state="ok")
        except StoreError as error:
            self._status = replace(self._status, state="full" if isinstance(error, _FullError) else "failing")
            raise

    def _add(self, entry: RecordedRequest, files: Mapping[str, bytes]) -> None:
        with self._open(write=True) as db:
            texts = [entry.request["state"], *(each["instructions"] for each in entry.request["questions"].values())]
            summary = re.sub(f"<{entry.id[:8]}:\\d+>", "▣", " · ".join(filter(None, texts)))[:_SUMMARY_CHARS]
            listed, digests = _with_pictures_at_hand(db, entry, files)
            reply = entry.reply | ({"listed": listed, "item_keys": entry.item_keys} if entry.item_keys else {})
            values = entry.id, entry.time, entry.group, summary, *map(dumps, (entry.request, reply))
            number = db.execute("insert into requests values (null, ?, ?, ?, ?, ?, ?)", values).lastrowid
            _rank(db, 2)  # One more than came, so a backlog shrinks.
            self._store_pictures(db, number, [*entry.request["assets"].values(), *digests], files)

    def label(self, id: str, question: str, record: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
        """Replaces an earlier label of that question."""
        with self._open(write=True) as db:
            (number,) = _find(db, id, "number")
            db.execute("replace into labels values (?, ?, ?)", (number, question, dumps(record)))
            self._store_pictures(db, number, record["assets"].values(), files)

    def withdraw(self, id: str, question: str) -> None:
        """Removes that question's label, if it has one. The request stays in the label's group."""
        with self._open(write=True) as db:
            (number,) = _find(db, id, "number")
            where = "from labels where number = ? and question = ?"
            if row := db.execute(f"select record {where}", (number, question)).fetchone():
                db.execute("update requests set split_group = ? where number = ?", (loads(row[0])["group"], number))
                db.execute(f"delete {where}", (number, question))

    def entry(self, id: str) -> RecordedRequest:
        with self._open() as db:
            number, time, group, request, reply = _find(db, id, "number, time, split_group, request, reply")
            labels = db.execute("select question, record from labels where number = ?", (number,))
            records = {question: loads(record) for question, record in labels}
            expected = {question: record["expected"] for question, record in records.items()}
            group = next((record["group"] for record in records.values()), group)
            reply = loads(reply)
            listed, item_keys = reply.pop("listed", {}), reply.pop("item_keys", {})
            return RecordedRequest(id, time, group, loads(request), reply, expected, listed, item_keys)

    def latest(self, count: int, before: int) -> list[dict[str, Any]]:
        """Newest first, from below the `number` of an earlier row, or from the top if `before` is 0."""
        query = "select number from requests where number < ? order by number desc limit ?"
        with self._open() as db:
            return [_row(db, number) for (number,) in db.execute(query, (before or 2**63 - 1, count))]

    def rank(self) -> int | None:
        """Puts some of the requests that lack a place into the review queue. Once all have one, gives the last number.

        It does a little at a time, since a decision that is to be recorded waits behind it.
        """
        with self._open(write=True) as db:
            if _rank(db, _RANKED_AT_ONCE) == _RANKED_AT_ONCE:
                return None
            return db.execute("select ifnull(max(number), 0) from confidences").fetchone()[0]

    def queue(self, count: int, newest: int, after: QueuePlace) -> list[dict[str, Any]]:
        """A row for each question without a label, least confident first. `newest` is what `rank` gave."""
        query = """select confidence, number, question from confidences join requests using (number)
                   where (confidence, number, question) > (?, ?, ?) and +number <= ? and not exists (
                       select 1 from labels where number = confidences.number and question = confidences.question)
                   order by 1, 2, 3 limit ?"""
        with self._open() as db:
            places = map(QueuePlace._make, db.execute(query, (*after, newest, count)))
            return [_row(db, each.number, each.question) | {"place": each._asdict()} for each in places]

    def lacking(self, digests: Iterable[str]) -> set[str]:
        with self._open(write=True) as db:  # The first request finds no file yet.
            return _lacking(db, digests)

    def files(self, digests: Iterable[str]) -> dict[str, bytes]:
        with self._open() as db:
            query = "select digest, file from pictures where digest in (select value from json_each(?))"
            return dict(db.execute(query, (dumps(list(digests)).decode(),)))

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each with its request's number, oldest first. No lock is held between two, so a server may go on writing."""
        query = "select number, question, record from labels where (number, question) > (?, ?) order by 1, 2 limit 1"
        number, question = -1, ""
        while True:
            with self._open() as db:
                if not (row := db.execute(query, (number, question)).fetchone()):
                    return
            number, question, record = row
            yield number, loads(record)

    def counts(self) -> tuple[int, int]:
        """Of requests, and of those with a correction."""
        with self._open() as db:
            return db.execute("select count(*), (select count(distinct number) from labels) from requests").fetchone()

    def _store_pictures(
        self, db: sqlite3.Connection, number: Any, digests: Iterable[str], files: Mapping[str, bytes]
    ) -> None:
        db.executemany("insert or ignore into uses values (?, ?)", ((number, digest) for digest in digests))
        query = "select digest from uses where number = ? and digest not in (select digest from pictures)"
        new = [digest for (digest,) in db.execute(query, (number,))]
        if unsent := [bytes.fromhex(digest) for digest in new if digest not in files]:
            raise MissingPicturesError(unsent)
        if sum(len(files[digest]) for digest in new) > self._budget:
            raise RequestError(f"its pictures alone take more than {self._budget:,} bytes (record_bytes)", status=413)
        db.executemany("insert into pictures values (?, ?)", ((digest, files[digest]) for digest in new))
        while _size(db) > self._budget:
            self._drop_oldest(db, number)

    def _drop_oldest(self, db: sqlite3.Connection, keep: int) -> None:
        query = "select number from requests where number != ? and number not in (select number from labels) order by 1"
        if not (oldest := db.execute(query, (keep,)).fetchone()):
            raise _FullError(f"corrected requests leave no room in {self._budget:,} bytes (record_bytes)")
        db.execute("delete from requests where number = ?", oldest)
        db.execute("delete from confidences where number = ?", oldest)
        used = db.execute("select digest from uses where number = ?", oldest).fetchall()
        db.execute("delete from uses where number = ?", oldest)
        unused = (
            "delete from pictures where digest = ? and not exists (select 1 from uses where digest = pictures.digest)"
        )
        db.executemany(unused, used)

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        self._busy_since = time.monotonic()
        try:
            if write:
                self.file.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.file.touch(0o600)  # Screenshots show whatever their users saw.
            elif not self.file.is_file():
                raise StoreError(f"{self.file.parent} holds no recording; `iris-ray serve --record DIR` makes one")
            with closing(sqlite3.connect(self.file, isolation_level=None)) as db, db:
                if (format := db.execute("pragma user_version").fetchone()[0]) > FORMAT:
                    raise StoreError(f"{self.file} has format {format}, and this release reads {FORMAT}; upgrade it")
                if write and not db.execute("select 1 from sqlite_master where name = 'confidences'").fetchone():
                    db.executescript(_TABLES)
                db.execute("begin immediate" if write else "begin")
                self._status = replace(self._status, nbytes=_size(db))
                yield db
                self._status = replace(self._status, nbytes=_size(db))
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            kind = _FullError if _is_disk_full(error) else StoreError
            raise kind(f"{self.file} cannot be {'written' if write else 'read'}: {cause}") from None
        finally:
            self._busy_since = None


def _lacking(db: sqlite3.Connection, digests: Iterable[str]) -> set[str]:
    query = "select value from json_each(?) where value not in (select digest from pictures)"
    return {digest for (digest,) in db.execute(query, (dumps(list(digests)).decode(),))}


def _with_pictures_at_hand(
    db: sqlite3.Connection, entry: RecordedRequest, files: Mapping[str, bytes]
) -> tuple[dict[str, Any], set[str]]:
    """The listed items that can be kept whole, and their digests. No client could send a pool's picture."""

    def digests(listed: Mapping[str, Any]) -> set[str]:
        return {digest for items in listed.values() for item in items.values() for digest in item_digests(item)}

    lost = _lacking(db, digests(entry.listed) - files.keys())
    kept = {
        question: {id: item for id, item in items.items() if not item_digests(item) & lost}
        for question, items in entry.listed.items()
    }
    return kept, digests(kept)


def _rank(db: sqlite3.Connection, count: int) -> int:
    """Goes on from the last request that has its places in the queue, and says how many it found."""
    query = """select number, reply from requests where number > (select ifnull(max(number), 0) from confidences)
               order by number limit ?"""
    rows = db.execute(query, (count,)).fetchall()
    for number, reply in rows:
        for question, answer in loads(reply)["answers"].items():
            # A text comes last. An answer with no options has nothing to review, and null keeps it out.
            confidence = 1 if answer["type"] == "text" else answer_confidence(answer)
            db.execute("insert into confidences values (?, ?, ?)", (number, question, confidence))
    return len(rows)


def _row(db: sqlite3.Connection, number: int, question: str | None = None) -> dict[str, Any]:
    """A request for a list, with the answer to that question, or else to its first."""
    query = "select id, time, summary, reply from requests where number = ?"
    id, time, summary, reply = db.execute(query, (number,)).fetchone()
    answers = loads(reply)["answers"]
    answer = answers[next(iter(answers)) if question is None else question]
    (labels,) = db.execute("select count(*) from labels where number = ?", (number,)).fetchone()
    return {
        "id": id,
        "number": number,
        "time": time,
        "summary": summary,
        "answer": answer_text(answer)[:_SUMMARY_CHARS],
        "confidence": answer_confidence(answer),
        "questions": len(answers),
        "corrected": labels,
    }


def _is_disk_full(error: sqlite3.Error | OSError) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


def _size(db: sqlite3.Connection) -> int:
    query = """select (page_count - freelist_count) * page_size
               from pragma_page_count, pragma_freelist_count, pragma_page_size"""
    return db.execute(query).fetchone()[0]


def _find(db: sqlite3.Connection, id: str, columns: str) -> tuple[Any, ...]:
    if row := db.execute(f"select {columns} from requests where id = ?", (id,)).fetchone():
        return row
    raise RequestError(f"no recorded request has the id {id[:64]!r}; old ones make room for new", status=404)
