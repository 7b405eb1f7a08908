"""The counts that the Iris paper gives for its Mind2Web builds, to hold ours against."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from iris_ray.data.jobs import Figures, content_group


class Duplicates(Figures):
    def __init__(self) -> None:
        self._steps = self._with_duplicates = self._removed = 0

    def add(self, record: dict[str, Any]) -> None:
        self._steps += 1
        self._with_duplicates += record["duplicates"] > 0
        self._removed += record["duplicates"]

    def lines(self) -> list[str]:
        return [f"Duplicates removed: {self._removed:,} in {self._with_duplicates:,} of {self._steps:,} steps"]


class Reuse(Figures):
    """Counted in a file, as a split has millions of candidates and a task's steps may come in any order."""

    def __init__(self, file: Path) -> None:
        self._database = sqlite3.connect(file)
        self._database.executescript("PRAGMA journal_mode = OFF; CREATE TABLE shown (task, step, candidate, crop)")

    def add(self, record: dict[str, Any]) -> None:
        rows = []
        for content in record["question"]["criteria"].values():
            placeholder, _, label = content.partition(" ")
            crop = record["assets"][placeholder]
            rows.append((record["group"], record["step"], content_group(crop, label), content_group(crop)))
        self._database.executemany("INSERT INTO shown VALUES (?, ?, ?, ?)", rows)

    def lines(self) -> list[str]:
        with closing(self._database) as database:
            (crops,) = database.execute("SELECT count(DISTINCT crop) FROM shown").fetchone()
            steps = database.execute(
                """SELECT count(*), sum(step > first)
                FROM (SELECT task, step, min(step) OVER (PARTITION BY task, candidate) AS first FROM shown)
                GROUP BY task, step"""
            )
            shown_S, again_S = np.array(steps.fetchall()).T
        total = shown_S.sum()
        median, quartile = np.quantile(again_S / shown_S, [0.5, 0.75])
        return [
            f"Candidates: {total:,} in {len(shown_S):,} steps; median {np.median(shown_S):,g}, most {shown_S.max():,}",
            f"Distinct crops: {crops:,}, so {1 - crops / total:.0%} were shown before",
            f"Shared with earlier steps of the task: median {median:.0%}, upper quartile {quartile:.0%}; "
            f"a cache for each task avoids {again_S.sum() / total:.0%} of encodings",
        ]
