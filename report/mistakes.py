"""A run's held-out mistakes, shown with the examples that they were made on. Those are matched by content."""

from typing import Any

import numpy as np

from ..artifacts.examples import HeldOut
from ..artifacts.run import Run
from ..cache import Cache
from ..featurize import Corpus
from ..gallery.answers import NO_LABEL, shown_text
from ..pages.pictures import thumbnails
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath
from ..tasks import DataOptions, load_dataset
from ..training.whereabouts import last_seen

_MISTAKES = 24


def find_data(run: Run, path: StrPath | None, cache: StrPath | None, options: DataOptions | None) -> Corpus | None:
    """The run's data at `path`, or where this cache last saw it. None, with a notice, if it is not there."""
    opened, record = Cache(cache), run.manifest.data
    place = path or last_seen(opened, record.hash) or record.path
    try:
        if place is None:
            raise MemeError("This cache has not seen the runs' data.")
        data = load_dataset(place, options, run.manifest.schema, quiet=path is None)
        corpus = Corpus.of(data, opened).with_cached_ocr()
        if (_rows_in(corpus, run, run.held_out().scored(run.manifest.headline_split)) < 0).any():
            raise MemeError(f"{data.path} lacks examples that the runs were scored on.")
    except MemeError as error:
        if path:
            raise
        say(f"The report leaves out mistakes and entities. {error} Point at the data with --data.")
        return None
    return corpus


def _rows_in(corpus: Corpus, run: Run, held_out: HeldOut) -> np.ndarray:
    """Each held-out example's row in the corpus, or -1."""
    contents = corpus.format_1_hashes() if run.manifest.data.hashing == 1 else corpus.contents
    in_split = corpus.data.splits == run.manifest.headline_split
    # Rows of the scored split come last, and so win over their repeats elsewhere.
    row_of = {int(contents[row]): row for row in np.argsort(in_split, kind="stable").tolist()}
    return np.array([row_of.get(content, -1) for content in held_out.examples.content.tolist()], np.int64)


def confident_mistakes(run: Run, corpus: Corpus) -> list[dict[str, Any]]:
    """The surest first, and each example once."""
    scored = run.held_out().scored(run.manifest.headline_split)
    truth, labels = scored.examples.targets.truth, np.array(run.manifest.schema.labels)
    wrong = scored.answers != truth
    sureness = np.where(scored.answers, scored.probabilities, 1 - scored.probabilities)
    # With one label, the mistake is the answer that was given. With several, it may be one that was left out.
    confidence = (sureness * (wrong if run.manifest.schema.multi_label else wrong & scored.answers)).max(1)
    mistaken = np.flatnonzero(wrong.any(1))
    rows, chosen = _rows_in(corpus, run, scored), dict[int, int]()
    for mistake in mistaken[np.argsort(-confidence[mistaken], kind="stable")].tolist():
        if len(chosen) < _MISTAKES and rows[mistake] >= 0:
            chosen.setdefault(int(rows[mistake]), mistake)
    data = corpus.data
    items = {row: data.items[data.item_of[row]] for row in chosen}
    pictures = thumbnails(ref.path for item in items.values() for ref in item.images.values() if ref)
    return [
        {
            "id": items[row].id,
            "name": data.names[row],
            "text": shown_text(data, items[row].texts),
            "images": [pictures.get(ref.path) if ref else None for ref in items[row].images.values()],
            "label": ", ".join(labels[truth[mistake]]) or NO_LABEL,
            "answer": ", ".join(labels[scored.answers[mistake]]) or NO_LABEL,
            "confidence": confidence[mistake],
        }
        for row, mistake in chosen.items()
    ]
