"""`probabilities.parquet`: a run's held-out answers as a file."""

from pathlib import Path

import numpy as np

from ..tasks.relations import Hashes
from .examples import Examples, HeldOut, Standing, shared_with_training, standing_of
from .manifest import Manifest

_HASH = "hash_"


def held_out_bytes(held_out: HeldOut, labels: tuple[str, ...]) -> memoryview:
    import pyarrow
    from pyarrow import parquet

    arrays = held_out.examples.arrays() | {
        "y": held_out.examples.targets.y,
        "standing": held_out.standing,
        "calibrated": held_out.probabilities.astype(np.float32),
        "answers": held_out.answers,
    }
    arrays |= {f"p_{label}": held_out.raw[:, index].astype(np.float32) for index, label in enumerate(labels)}
    if hashes := held_out.examples.hashes:
        arrays |= {_HASH + name: values for name, values in vars(hashes).items()}
    if held_out.raw_on_new_templates is not None:
        arrays["raw_on_new_templates"] = held_out.raw_on_new_templates.astype(np.float32)
    columns = {
        name: values if values.ndim == 1 else pyarrow.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        for name, values in arrays.items()
    }
    content = pyarrow.BufferOutputStream()
    parquet.write_table(pyarrow.table(columns), content, compression="zstd")
    return memoryview(content.getvalue())


def read_held_out(path: Path, manifest: Manifest) -> HeldOut:
    import pyarrow
    from pyarrow import parquet

    table, labels = parquet.ParquetFile(path).read(), manifest.schema.labels
    columns = {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        if isinstance(column, pyarrow.FixedSizeListArray):
            columns[name] = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, column.type.list_size)
        else:
            columns[name] = column.to_numpy(zero_copy_only=False)
    raw = np.stack([columns.pop(f"p_{label}") for label in labels], 1)
    if "standing" not in columns:
        return _from_format_1(columns, raw, manifest)
    del columns["y"]
    standing, probabilities, answers = (columns.pop(name) for name in ("standing", "calibrated", "answers"))
    on_new_templates = columns.pop("raw_on_new_templates", None)
    hashes = {name.removeprefix(_HASH): columns.pop(name) for name in list(columns) if name.startswith(_HASH)}
    if "related" not in columns:
        columns |= _relations_of_format_2(columns)
    examples = Examples(manifest.schema.multi_label, **columns, hashes=Hashes(**hashes) if hashes else None)
    return HeldOut(examples, standing, raw, probabilities, answers, on_new_templates)


def _relations_of_format_2(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """It stored the groups, and knew nothing of templates."""
    in_training = columns["split"] == "train"
    related = shared_with_training(columns["group"], in_training)
    known_name = shared_with_training(columns["query"], in_training)
    return {"related": related, "known_name": known_name, "known_template": np.zeros_like(related)}


def _from_format_1(columns: dict[str, np.ndarray], raw: np.ndarray, manifest: Manifest) -> HeldOut:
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
        format_1_hash=hashes,
    )
    standing = standing_of(raw)
    if manifest.headline.chose:
        standing[(examples.split == "val") & (standing == Standing.HELD_OUT)] = Standing.CHOSEN.value
    decision = manifest.decision
    return HeldOut(examples, standing, raw, decision.probabilities(raw), examples.answers(decision, raw))
