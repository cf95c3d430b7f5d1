"""`meme predict`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..support.errors import MemeError, first_few
from ..support.files import StrPath, check_output_file, write_atomically
from ..tasks import DataOptions, Dataset
from ..tasks.base import DEVELOPMENT
from ..tasks.reading.splits import SPLITS
from ..tasks.tables import cell_text, normalise
from .answers import WRITERS, check_threshold
from .model import Model


def named_split(data: Dataset, name: str) -> str:
    name = SPLITS.get(normalise(name), name)
    tests = [split for split in data.split_names if split not in DEVELOPMENT]
    if name in data.split_names:
        return name
    if "test" in name and len(tests) == 1:
        return tests[0]
    raise MemeError(f"{data.path} has no split {name!r}. It has: {first_few(data.split_names)}.")


def _splits_to_predict(data: Dataset) -> list[str]:
    """All of one table; of a folder, the test split, else validation."""
    if len(data.sources) == 1:
        return data.split_names
    preferred = ["unseen_test", "test", *(name for name in data.split_names if name not in DEVELOPMENT)]
    preferred += ["val"]
    return [name for name in preferred if name in data.split_names][:1] or data.split_names


def predict(
    model: StrPath,
    source: StrPath,
    out: StrPath,
    *,
    split: str | None = None,
    entities: Sequence[str] = (),
    ner: str | None = None,
    unsure_below: float = 0.0,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    overwrite: bool = False,
    yes: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Labels a data set, a folder of images or one image, and writes the answers by the extension of `out`."""
    source, out = Path(source).expanduser(), Path(out)
    check_output_file(out, overwrite, tuple(WRITERS))
    check_threshold(unsure_below)
    if unsure_below and out.suffix.lower() == ".zip":
        raise MemeError("A submission has no place for unsure answers. Drop --unsure-below, or write .jsonl or .csv.")
    loaded = Model(model, cache, device, keep_loaded=False, ner=ner, yes=yes)
    corpus = loaded.open(source, options)
    if corpus.data.is_bare:
        corpus.files.remembers = False
        prediction, splits = loaded.predict_bare(corpus, entities, allow_missing_images), []
    elif entities:
        raise MemeError(f"--entity is for bare images, but {source} is a table, which lists its own entities.")
    else:
        splits = [named_split(corpus.data, split)] if split else _splits_to_predict(corpus.data)
        prediction = loaded.predict(corpus.only(splits), allow_missing_images)
    answers = prediction.answers(unsure_below)
    write_atomically(out, WRITERS[out.suffix.lower()](prediction.data, answers))
    counts = dict(Counter(cell_text(answer.label) for answer in answers).most_common())
    return {
        "out": str(out),
        "splits": splits,
        "items": len(prediction.data.items),
        "examples": len(answers),
        "answers": counts,
    }
