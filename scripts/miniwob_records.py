"""Writes MiniWoB++ episodes as records, labelled by the pages' own reward. Their crops give no margin.

python scripts/miniwob_records.py OUT
"""

import json
import sys
from itertools import product
from pathlib import Path

from iris_ray.bench.browser import PICTURE_TASKS, TEXT_TASKS, MiniwobEnv
from iris_ray.client.chromium import chromium

SEEDS = {"train": range(25), "select": range(25, 30), "test": range(30, 50)}


def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with chromium() as browser:
        env = MiniwobEnv(browser)
        for split, seeds in SEEDS.items():
            lines = []
            for task, seed in product(PICTURE_TASKS + TEXT_TASKS, seeds):
                episode, name = env.start(task, seed), f"{task}-{seed}"
                (out / f"{name}.png").write_bytes(episode.controls.screenshot)
                found = episode.controls.found
                criteria = {option: f"<{option}>{control.label}" for option, control in found.items()}
                question = {"type": "choice", "instructions": "Which control?", "use_names": False}
                record = {
                    "id": name,
                    "state": episode.utterance,
                    "question": question | {"criteria": criteria},
                    "assets": {"<page>": f"{name}.png"},
                    "crops": {f"<{option}>": {"asset": "<page>", "box": each.box} for option, each in found.items()},
                    "expected": env.winners(episode) or None,
                }
                lines.append(json.dumps(record) + "\n")
            (out / f"{split}.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
