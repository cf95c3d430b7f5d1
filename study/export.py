"""`meme vectors`: the rows of a data set with their vectors, for other tools."""

from pathlib import Path
from typing import Any

import numpy as np

from ..featurize.catalog import ENCODERS, EncoderSpec
from ..featurize.corpus import Corpus
from ..featurize.defaults import default_encoder
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath, atomic_file
from ..tables.writing import TABLES, arrow_table, free_heading, write_table
from ..tasks import DataOptions
from .listing import check_out, identities
from .memes import FieldVectors, Memes

_ROWS_AT_ONCE = 8192


def vectors(
    data: StrPath,
    out: StrPath,
    *,
    encoder: str | None = None,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Writes each meme's id, image, text and other columns, and its `vector`: the picture's, else the caption's.

    An encoder that reads both, as `clip` does, gives the caption's as `text_vector`.
    """
    check_out(out, data, overwrite, TABLES)
    named = _checked(EncoderSpec.parse(encoder)) if encoder else None
    corpus = Corpus.open(data, cache, options, device=device, outputs=[out])
    memes = Memes.of(corpus.ready(allow_missing=allow_missing_images))
    spec = named or next(iter(memes.encoders.values()), EncoderSpec("clip"))
    if spec.checkpoint is None and spec.name in ("clip", "clip-image", "text"):
        spec = default_encoder(spec.name, memes.source)
    fields = [field for field in memes.encoders if field in spec.kind.reads]
    if not fields:
        raise MemeError(f"{data} has no {' or '.join(spec.kind.reads)} for the encoder {spec.name} to read.")
    (pinned,) = memes.corpus.encode([spec], allow_missing=allow_missing_images)
    found = {name: memes.read(pinned, field) for name, field in zip(("vector", "text_vector"), fields, strict=False)}

    # Map tools stop at a row without a vector.
    items = np.flatnonzero(found["vector"].present)
    if len(items) < len(memes):
        say(f"{len(memes) - len(items):,} memes have no {fields[0]}, and are left out.")
    columns = _own_columns(memes, items.tolist(), taken=list(found))
    if Path(out).suffix.lower() == ".parquet":
        _write_parquet(Path(out), columns, found, items)
    else:
        write_table(Path(out), columns | {name: _lists(found[name], items).to_pylist() for name in found})
    return {
        "memes": len(memes),
        "rows": len(items),
        "encoder": str(pinned.spec),
        "width": found["vector"].matrix.shape[1],
        "out": str(out),
    }


def _checked(spec: EncoderSpec) -> EncoderSpec:
    usable = [name for name, kind in ENCODERS.items() if kind.vectors and {*kind.reads} <= {"image", "text"}]
    if spec.name not in usable:
        raise MemeError(f"The encoder {spec.name} gives no vector of a whole meme. Choose from: {', '.join(usable)}.")
    return spec


def _own_columns(memes: Memes, items: list[int], taken: list[str]) -> dict[str, list[Any]]:
    """A column of the user's whose heading is taken follows under another, unless it says the same."""
    rows = [memes.source.data.items[item] for item in items]
    columns = identities(memes, items) | {"text": [memes.captions[item] for item in items]}
    if len({row.split for row in rows}) > 1:
        columns["split"] = [row.split for row in rows]
    for heading in dict.fromkeys(heading for row in rows for heading in row.cells):
        cells = [row.cells.get(heading) for row in rows]
        if cells != columns.get(heading):
            columns[free_heading(heading, [*columns, *taken])] = cells
    return columns


def _lists(found: FieldVectors, items: np.ndarray) -> Any:
    """An Arrow array with a list of float32 for each item, or null."""
    import pyarrow

    rows = found.index[items]
    values = found.matrix[rows[rows >= 0]].astype(np.float32)
    offsets = np.concatenate([[0], np.cumsum(rows >= 0)]) * found.matrix.shape[1]
    return pyarrow.ListArray.from_arrays(offsets, values.ravel(), mask=pyarrow.array(rows < 0))


def _write_parquet(out: Path, columns: dict[str, list[Any]], found: dict[str, FieldVectors], items: np.ndarray) -> None:
    """A part at a time, so that the vectors are never all in memory as float32."""
    import pyarrow.parquet

    table = arrow_table(columns)

    def part(start: int) -> Any:
        rows = table.slice(start, _ROWS_AT_ONCE)
        for name, each in found.items():
            rows = rows.append_column(name, _lists(each, items[start : start + _ROWS_AT_ONCE]))
        return rows

    with atomic_file(out) as file, pyarrow.parquet.ParquetWriter(file, part(0).schema) as writer:
        for start in range(0, len(items), _ROWS_AT_ONCE):
            writer.write_table(part(start))
