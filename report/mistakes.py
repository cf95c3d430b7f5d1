"""A run's held-out mistakes, shown with the examples that they were made on. Those are matched by content."""

import numpy as np

from ..artifacts.examples import HeldOut
from ..artifacts.run import Run
from ..cache import Cache
from ..featurize import Corpus
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath
from ..tasks import DataOptions, Schema, load_dataset
from ..training.examples import last_seen
from .exhibits import Exhibit
from .subject import Subject
from .wording import probability_text

_MOST_MEMES = 24


def find_data(run: Run, path: StrPath | None, cache: StrPath | None, options: DataOptions | None) -> Corpus | None:
    """The run's data at `path`, or where this cache last saw it. None, with a notice, if it is not there."""
    opened = Cache(cache)
    place = path or _place_of_data(run, opened)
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


def data_tables(run: Run, path: StrPath | None, cache: StrPath | None, options: DataOptions | None) -> list[StrPath]:
    """The files that hold the run's data, as far as they are known."""
    place = path or _place_of_data(run, Cache(cache))
    if place is None:
        return []
    try:
        return [*load_dataset(place, options, run.manifest.schema, quiet=True).tables]
    except MemeError:
        return [place]


def _place_of_data(run: Run, cache: Cache) -> StrPath | None:
    return last_seen(cache, run.manifest.data.hash) or run.manifest.data.path


def _rows_in(corpus: Corpus, run: Run, held_out: HeldOut) -> np.ndarray:
    """Each held-out example's row in the corpus, or -1."""
    contents = corpus.contents if run.manifest.data.has_exact_hashes else corpus.plain_hashes()
    in_split = corpus.data.splits == run.manifest.headline_split
    # Rows of the scored split come last, and so win over their repeats elsewhere.
    row_of = {int(contents[row]): row for row in np.argsort(in_split, kind="stable").tolist()}
    return np.array([row_of.get(content, -1) for content in held_out.examples.content.tolist()], np.int64)


def confident_mistakes(subject: Subject, corpus: Corpus) -> list[Exhibit]:
    """The surest first. Each meme comes once, with all the mistakes that were made on it."""
    scored, data = subject.scored, corpus.data
    wrong = scored.answers != scored.examples.targets.truth
    # With one label, the mistake is the answer that was given. With several, it may be one that was left out.
    blamed = wrong if subject.schema.multi_label else wrong & scored.answers
    sureness = np.where(scored.answers, scored.probabilities, 1 - scored.probabilities)
    confidence = (sureness * blamed).max(1)
    rows = _rows_in(corpus, subject.run, scored)
    mistaken = np.flatnonzero(wrong.any(1) & (rows >= 0))

    remarks_by_item: dict[int, list[str]] = {}
    for example in mistaken[np.argsort(-confidence[mistaken], kind="stable")].tolist():
        item, name = int(data.item_of[rows[example]]), data.names[rows[example]]
        if item in remarks_by_item or len(remarks_by_item) < _MOST_MEMES:
            faults = _faults(scored, example, subject.schema, sureness[example])
            remarks_by_item.setdefault(item, []).extend(f"{name}: {fault}" if name else fault for fault in faults)
    return [
        Exhibit.of(data, data.items[item], list(dict.fromkeys(remarks))) for item, remarks in remarks_by_item.items()
    ]


def _faults(scored: HeldOut, example: int, schema: Schema, sureness: np.ndarray) -> list[str]:
    """`sureness` is (classes,): the probability of the model's yes or no for each."""
    labels, truth, answers = schema.labels, scored.examples.targets.truth[example], scored.answers[example]
    shown = [probability_text(probability) for probability in scored.probabilities[example]]
    if not schema.multi_label:
        answer = answers.argmax()
        return [f"answered “{labels[answer]}” ({shown[answer]} likely), but labelled “{labels[truth.argmax()]}”"]
    wrong = sorted(np.flatnonzero(answers != truth), key=lambda label: -sureness[label])
    verbs = ["wrongly gave" if answer else "left out" for answer in answers]
    return [f"{verbs[label]} “{labels[label]}” ({shown[label]} likely)" for label in wrong]
