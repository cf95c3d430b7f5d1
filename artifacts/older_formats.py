"""Runs of formats 1 and 2, converted as they are read. Only the weights of format 1 wait for `heads/format_1.py`."""

from typing import Any

import numpy as np

from .examples import Examples, HeldOut, RowUse, row_uses, shared_with_training
from .manifest import Manifest

Columns = dict[str, np.ndarray]


def upgraded_manifest(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """A manifest of format 2 may be the copy of one of format 1, as an ensemble's member."""
    data, settings = stored["data"], stored["settings"]
    if version == 1:
        stored = stored | {"weights_layout": 1}
    # Format 1 stored a sampler for every head, but named it only where it was used.
    if settings.get("sampler") != stored["name"].split()[-1]:
        settings = {name: value for name, value in settings.items() if name != "sampler"}
    return stored | {
        "settings": settings,
        "data": data | {"has_exact_hashes": version == 2 and data.get("hashing", 2) == 2},
        "reads_tokens": any(encoder.get("tokens") for encoder in stored["encoders"]),
        "cross_fits_choices": stored.get("weights_layout", 2) == 2,
    }


def columns_of_format_2(columns: Columns) -> Columns:
    """It stored the groups, and knew nothing of templates."""
    in_training = columns["split"] == "train"
    return {name.replace("format_1_hash", "plain_hash"): values for name, values in columns.items()} | {
        "related": shared_with_training(columns["group"], in_training),
        "known_name": shared_with_training(columns["query"], in_training),
        "known_template": np.zeros_like(in_training),
    }


def held_out_of_format_1(columns: Columns, raw: np.ndarray, manifest: Manifest) -> HeldOut:
    """It had one hash for an example, scored repeats too, and left the answers to the decision rule."""
    hashes = columns["content"]
    query = columns["query"] if len(np.unique(columns["query"])) > 1 else np.zeros_like(hashes)
    examples = Examples(
        multi_label=False,
        split=columns["split"],
        shares=np.eye(raw.shape[1], dtype=np.float32)[columns["y"]],
        item=columns["item"],
        group=columns["group"],
        mention_set=columns["twin"],
        fixed=columns["fixed"],
        repeat=np.zeros(len(hashes), bool),
        related=np.zeros(len(hashes), bool),
        known_name=shared_with_training(query, columns["split"] == "train"),
        known_template=np.zeros(len(hashes), bool),
        content=hashes,
        text=hashes,
        image=np.zeros_like(hashes),
        query=query,
        plain_hash=hashes,
    )
    use = row_uses(raw)
    if manifest.headline.chose:
        use[(examples.split == "val") & (use == RowUse.HELD_OUT)] = RowUse.CHOSEN.value
    decision = manifest.decision
    return HeldOut(examples, use, raw, decision.probabilities(raw), examples.answers(decision, raw))
