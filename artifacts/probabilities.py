"""`probabilities.parquet`: a run's held-out answers as a file."""

from pathlib import Path

import numpy as np

from ..tasks.relations import Hashes
from .examples import Examples, HeldOut
from .manifest import Manifest
from .older_formats import columns_of_format_2, held_out_of_format_1

_HASH = "hash_"


def held_out_bytes(held_out: HeldOut, labels: tuple[str, ...]) -> memoryview:
    import pyarrow
    from pyarrow import parquet

    arrays = held_out.examples.arrays() | {
        "y": held_out.examples.targets.y,
        "standing": held_out.use,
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
    if "twin" in columns:
        return held_out_of_format_1(columns, raw, manifest)
    if "related" not in columns:
        columns = columns_of_format_2(columns)
    del columns["y"]
    use, probabilities, answers = (columns.pop(name) for name in ("standing", "calibrated", "answers"))
    on_new_templates = columns.pop("raw_on_new_templates", None)
    hashes = {name.removeprefix(_HASH): columns.pop(name) for name in list(columns) if name.startswith(_HASH)}
    examples = Examples(manifest.schema.multi_label, **columns, hashes=Hashes(**hashes) if hashes else None)
    return HeldOut(examples, use, raw, probabilities, answers, on_new_templates)
