"""Lining up the examples of runs that were trained on the same data."""

from collections.abc import Sequence

import numpy as np

from ..support.errors import MemeError
from .examples import Examples, HeldOut
from .manifest import DataRecord
from .run import Run


def held_out_for(run: Run, data: DataRecord, examples: Examples) -> HeldOut | None:
    """The run's held-out answers in the order of `examples`, which are those of `data`. None if it had other data."""
    held_out, own = run.held_out(), run.manifest.data
    if own.has_exact_hashes and data.has_exact_hashes:
        return held_out if own.hash == data.hash else None
    same_view = held_out.examples.shares.shape[1] == examples.shares.shape[1]
    (our_keys, our_order), (their_keys, their_order) = (
        _sorted_keys(side, same_view) for side in (held_out.examples, examples)
    )
    return held_out.take(our_order[np.argsort(their_order)]) if np.array_equal(our_keys, their_keys) else None


def _sorted_keys(examples: Examples, with_labels: bool) -> tuple[np.ndarray, np.ndarray]:
    """(3, examples) keys in sorted order, and that order."""
    keys = np.stack([examples.targets.y * with_labels, examples.plain_hash, examples.split == "val"])
    order = np.lexsort(keys)
    return keys[:, order], order


def aligned(runs: Sequence[Run]) -> tuple[Run, list[HeldOut]]:
    """Each run's held-out answers in one order, and the run that gives this order. Other data is refused."""
    leader = max(runs, key=lambda run: (run.manifest.data.has_exact_hashes, run.manifest.headline.knows_near_copies))
    examples = leader.held_out().examples
    lined_up = []
    for run in runs:
        held_out = held_out_for(run, leader.manifest.data, examples)
        if held_out is None:
            raise MemeError(
                f"{leader.path} and {run.path} were trained on different data. Use runs over the same data."
            )
        lined_up.append(held_out)
    return leader, lined_up


def check_same_labels(runs: Sequence[Run]) -> None:
    first = runs[0]
    for run in runs[1:]:
        ours, theirs = first.manifest.schema.labels, run.manifest.schema.labels
        if ours != theirs:
            raise MemeError(f"{first.path} has the labels {ours}, but {run.path} has {theirs}. Use runs of one kind.")
