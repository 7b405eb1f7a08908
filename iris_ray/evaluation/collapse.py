"""The diagnosis of Iris §5.5: how alike the right candidate and its hardest rival are, as vectors and as pixels."""

from collections.abc import Sequence

import numpy as np
import torch

from iris_ray.engine.ballots import draw_up
from iris_ray.evaluation.asking import Asker
from iris_ray.evaluation.grades import Likeness
from iris_ray.evaluation.judging import right_picks
from iris_ray.model.loading import Model
from iris_ray.schema.pictures import load_picture
from iris_ray.schema.records import QUESTION, Record
from iris_ray.schema.segments import Segment

_SIDE = 64


@torch.inference_mode()
def likeness(record: Record, asker: Asker, model: Model, max_pixels: int) -> Likeness | None:
    """Of the set that a head has just read for `record`. None unless it held a right candidate and a wrong one."""
    if record.question.type != "choice" or not asker.last_set:
        return None
    (head, options), (job, outcome) = asker.last_set, asker.reads[-1]
    (ballot,) = draw_up(record.request, model.spec, [])
    by_key = dict(zip(ballot.keys, ballot.candidates, strict=True))
    read = [by_key[each.key] for each in job.tasks[0].candidates or ballot.candidates]
    right = {record.question.options[name].key for name in right_picks(record.target) if name is not None}
    ranked = np.argsort(-outcome.readings[QUESTION].logits_K, kind="stable").tolist()
    pair = [
        place for is_right in (True, False) for place in [p for p in ranked if (read[p].key in right) == is_right][:1]
    ]
    if len(pair) < 2:
        return None
    gold_D, rival_D = model.heads[head].option_proj(options.rows()[pair])
    cosine = torch.cosine_similarity(gold_D, rival_D, dim=0).item()
    return Likeness(ranked[0] == pair[0], cosine, _pixel_distance([read[place] for place in pair], max_pixels))


def _pixel_distance(pair: Sequence[Segment], max_pixels: int) -> float | None:
    if not all(each.pictures for each in pair):
        return None
    gold, rival = (np.asarray(load_picture(each.pictures[0], max_pixels).resize((_SIDE, _SIDE))) / 255 for each in pair)
    return float(np.sqrt(np.mean((gold - rival) ** 2)))
