"""`probabilities.parquet`: a run's held-out answers as a file."""

from pathlib import Path

import numpy as np

from .examples import Examples, HeldOut, Standing, standing_of
from .manifest import Manifest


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
    columns = {
        name: values if values.ndim == 1 else pyarrow.FixedSizeListArray.from_arrays(values.ravel(), len(labels))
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
            columns[name] = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, len(labels))
        else:
            columns[name] = column.to_numpy(zero_copy_only=False)
    raw = np.stack([columns.pop(f"p_{label}") for label in labels], 1)
    if "standing" not in columns:
        return _from_format_1(columns, raw, manifest)
    del columns["y"]
    standing, probabilities, answers = (columns.pop(name) for name in ("standing", "calibrated", "answers"))
    return HeldOut(Examples(manifest.schema.multi_label, **columns), standing, raw, probabilities, answers)


def _from_format_1(columns: dict[str, np.ndarray], raw: np.ndarray, manifest: Manifest) -> HeldOut:
    """It had one hash for an example, scored repeats too, and left the answers to the decision rule."""
    hashes = columns["content"]
    has_names = len(np.unique(columns["query"])) > 1
    examples = Examples(
        multi_label=False,
        split=columns["split"],
        shares=np.eye(raw.shape[1], dtype=np.float32)[columns["y"]],
        item=columns["item"],
        group=columns["group"],
        mention_set=columns["twin"],
        fixed=columns["fixed"],
        repeat=np.zeros(len(hashes), bool),
        content=hashes,
        text=hashes,
        image=np.zeros_like(hashes),
        query=columns["query"] if has_names else np.zeros_like(hashes),
        format_1_hash=hashes,
    )
    standing = standing_of(raw)
    if manifest.headline.chose:
        standing[(examples.split == "val") & (standing == Standing.HELD_OUT)] = Standing.CHOSEN.value
    decision = manifest.decision
    return HeldOut(examples, standing, raw, decision.probabilities(raw), examples.answers(decision, raw))
