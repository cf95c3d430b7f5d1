"""The scores that a run's manifest holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..tasks import Schema
from ..tasks.scoring import Examples, aligned_answers, score


def held_out_scores(
    schema: Schema, examples: Examples, scores: np.ndarray, probabilities: np.ndarray, chose: Sequence[str]
) -> dict[str, Any]:
    """`val`, and `oof` where training examples were held out. `chose` lists what validation data decided."""
    found = {}
    for name, split in (("val", "val"), ("oof", "train")):
        rows = np.flatnonzero((examples.split == split) & ~np.isnan(scores[:, 0]))
        if len(rows):
            part = examples.take(rows)
            found[name] = score(schema, part, aligned_answers(scores[rows], part), probabilities[rows])
    found["val"]["chose"] = list(chose)
    return found
