"""`meme evaluate`: a model's score on labelled data, from fits that never saw the rows."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..artifacts.examples import HeldOut, RowUse
from ..artifacts.run import MANIFEST, is_run
from ..featurize import Corpus
from ..outside.sources import Files
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import StrPath
from ..tables.formats.read import is_table
from ..tables.label_cells import CellReader
from ..tables.table import cell_text
from ..tasks import DataOptions
from ..tasks.breakdown import break_down
from ..tasks.metrics import measure
from ..training.examples import examples_of
from ..training.outside import hashes_key
from ..training.scores import score, scores_by
from .answer_scores import score_answers
from .model import Model
from .predicting import named_split
from .related import against_training, learned_from, repeat_keys


def evaluate(
    model: StrPath,
    data: StrPath,
    *,
    split: str | None = None,
    by: str | None = None,
    answers: Files = None,
    vectors: Files = None,
    cache: StrPath | None = None,
    device: str = "auto",
    allow_missing_images: bool = False,
    yes: bool = False,
    options: DataOptions | None = None,
) -> dict[str, Any]:
    """Scores the validation split, another `split`, or else every labelled row; with `by`, for each value of a column.

    `score` is on the rows that are unrelated to its training data, and None if those are too few. A row that it
    learned from counts with the answer that it got while it was held out, and not at all if it never was.
    `score_on_all` is that of the model's own answers on every row.

    `model` may also be a table of answers. A row without one then counts as wrong, and `on_answered` leaves it out.
    """
    if _is_table_of_answers(model):
        if any(is_run(Path(folder)) for folder in (data, *Path(data).glob("*/"))):
            raise MemeError(f"{data} holds a model, and {model} is a table. Commands take the model first.")
        if answers or vectors:
            raise MemeError(f"{model} is itself a table of answers, and reads no others. Drop --answers and --vectors.")
        whole = Corpus.open(data, cache, options, answers=model)
        return score_answers(_labelled_rows(whole, split), whole, by)
    loaded = Model(model, cache, device, keep_loaded=False, yes=yes)
    whole = Corpus.open(data, loaded.featurizer, options, loaded.schema, answers=answers, vectors=vectors)
    corpus = _labelled_rows(whole, split)
    breakdown = break_down(corpus.data, by) if by else None
    prediction = loaded.predict(corpus, allow_missing_images)
    corpus, manifest, stored = prediction.corpus, loaded.run.manifest, loaded.run.held_out()
    corpus.outside.say_coverage(corpus.data)
    examples, doubts = examples_of(corpus), []
    new, old = repeat_keys(corpus, manifest, stored.examples)
    contents = examples.content if manifest.data.has_exact_hashes else examples.plain_hash
    seen = (new != 0) & np.isin(new, old)
    if not (seen.all() and stored.examples.hashes):
        examples, doubts = against_training(corpus, whole, loaded.run, stored.examples)
    use = np.full(len(corpus), RowUse.HELD_OUT.value, object)
    chosen = examples.answers(loaded.decision, prediction.raw)
    own = HeldOut(examples, use, prediction.raw, prediction.probabilities, chosen)
    fair, places = _without_hindsight(own, seen, (new, old, contents), stored)
    changed = _with_other_inputs(corpus, loaded, places)
    if changed.any():
        _answer_afresh(fair, own, changed, learned_from(corpus, loaded.run))

    schema, decided = corpus.data.schema, examples.targets.decided
    training = stored.examples.targets.take(np.flatnonzero(stored.examples.split == "train"))
    scoring = schema, fair, training, loaded.decision
    on_all = measure(schema.metric, examples.targets.truth[decided], chosen[decided], own.probabilities[decided])
    found = score(*scoring)
    if manifest.headline_split == "train" and seen.any():
        found = replace(found, knows_near_copies=manifest.headline.knows_near_copies)
    return asdict(found) | {
        "model": manifest.name,
        "split": "+".join(corpus.data.split_names),
        "chose": manifest.headline.chose if (fair.use == RowUse.CHOSEN).any() else [],
        "rows": int(decided.sum()),
        "score_on_all": on_all,
        "held_out_on_all": found.score_on_all if found.rows == decided.sum() else None,
        "answered_while_held_out": int((seen & ~changed & fair.known & fair.examples.in_first_score).sum()),
        "with_other_inputs": int(changed.sum()),
        "learned_from": int((~fair.known & decided).sum()),
        "cannot_tell": doubts,
        "outside": list(map(asdict, manifest.outside)),
        "model_labelled": corpus.data.model_labelled_splits,
        "by": scores_by(*scoring, breakdown, corpus.data.item_of) if breakdown else None,
    }


def _is_table_of_answers(path: StrPath) -> bool:
    return is_table(Path(path).name) and Path(path).name != MANIFEST and not Path(path).is_dir()


def _labelled_rows(corpus: Corpus, split: str | None) -> Corpus:
    data = corpus.data
    if split:
        corpus = corpus.only([named_split(data, split)])
    elif "val" in data.split_names:
        corpus = corpus.only(["val"])
    unlabelled = [(item, e) for item in corpus.data.items for e in item.examples if not e.votes]
    reader = CellReader(data.schema.options)
    for item, example in unlabelled:
        if reader.read(example.label):
            raise MemeError(
                f"{data.path}, {item.split} split, line {item.line}: unknown label {cell_text(example.label)!r}; "
                f"the model knows {first_few(data.schema.labels, 12)}. Correct it, or name it with --missing-label."
            )
    labelled = corpus.where(lambda item: all(example.votes for example in item.examples))
    if not labelled.data.targets.decided.any():
        cause = data.label_question or f"{data.path} has no labelled examples in this split."
        raise MemeError(f"{cause} To answer rows that have no label, use `meme predict`.")
    if unlabelled:
        say(f"{len(unlabelled):,} examples have no label, and are not scored.")
    return labelled


def _without_hindsight(
    own: HeldOut, seen: np.ndarray, hashes: tuple[np.ndarray, np.ndarray, np.ndarray], stored: HeldOut
) -> tuple[HeldOut, np.ndarray]:
    """`own` with the stored answer, or none, for each row that the model has `seen`; and those stored rows, or -1."""
    new, old, contents = hashes
    in_training = stored.examples.split == "train"
    repeats_training = (new != 0) & np.isin(new, old[in_training])
    # Outside the training split, a repeat is left out here as it is in training's own score.
    repeat = repeats_training & (own.examples.split != "train")
    is_stored_repeat = ~in_training & np.isin(old, old[in_training])
    places = _matches(contents, stored.examples.content, stored.known & ~is_stored_repeat)
    places[repeat] = _matches(contents[repeat], stored.examples.content, stored.known & is_stored_repeat)
    answered = seen & (places >= 0)
    fair = own.take(np.arange(len(new)))
    fair.examples.repeat[:] = repeat
    fair.use[seen & ~repeat] = RowUse.FITTED.value
    if stored.raw_on_new_templates is not None:
        fair = replace(fair, raw_on_new_templates=np.full(fair.raw.shape, np.nan))
    for ours, theirs in zip(_answer_arrays(fair), _answer_arrays(stored), strict=True):
        ours[answered] = theirs[places[answered]]
    if stored.examples.hashes is None:  # Its own idea of which validation rows are related is out of date.
        fair.examples.related[:] |= own.examples.related & ~repeats_training
    return fair, np.where(answered, places, -1)


def _with_other_inputs(corpus: Corpus, model: Model, places: np.ndarray) -> np.ndarray:
    """(examples,) booleans: the stored rows whose answers or vectors from elsewhere are not those of training."""
    changed = np.zeros(len(corpus), bool)
    heads = [part for part in model.run.within() if part.manifest.kind == "head" and part.manifest.outside]
    stored = {key: array for head in heads for key, array in head.weights().items()}
    for record in model.run.manifest.outside:
        given = corpus.outside.of_kind(record.kind)[record.name].hashes(corpus.data)
        changed |= given != stored[hashes_key(record.kind, record.name)][places]
    return changed & (places >= 0)


def _answer_afresh(fair: HeldOut, own: HeldOut, rows: np.ndarray, learned: np.ndarray) -> None:
    """The stored answers of these `rows` were for other inputs. The saved model's count, unless it `learned` them."""
    fair.raw[rows], fair.probabilities[rows] = own.raw[rows], own.probabilities[rows]
    fair.answers[rows] = own.answers[rows]
    fair.use[rows & learned] = RowUse.FITTED.value
    if fair.raw_on_new_templates is not None:
        fair.raw_on_new_templates[rows] = np.nan


def _answer_arrays(held_out: HeldOut) -> list[np.ndarray]:
    """Each row's answer, and what the fit behind it had seen."""
    examples, on_new = held_out.examples, held_out.raw_on_new_templates
    answers = [held_out.use, held_out.raw, held_out.probabilities, held_out.answers]
    return [
        *answers,
        examples.related,
        examples.known_name,
        examples.known_template,
        *([] if on_new is None else [on_new]),
    ]


def _matches(contents: np.ndarray, stored: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """For each content, a usable stored row that has it, or -1. Equal contents take their stored rows in turn."""
    rows_of: dict[int, list[int]] = {}
    for row in np.flatnonzero(usable).tolist():
        rows_of.setdefault(int(stored[row]), []).append(row)
    places, taken = [], Counter[int]()
    for content in contents.tolist():
        rows = rows_of.get(content, [-1])
        places.append(rows[taken[content] % len(rows)])
        taken[content] += 1
    return np.array(places, np.int64)
