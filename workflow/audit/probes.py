"""Quick classifiers over parts of the input, which show what each part gives away."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from ...artifacts.examples import Examples
from ...features.cosine import cosines
from ...features.projection import fit_projection, project
from ...features.terms import TERMS_VERSION, fit_idf, terms, tf_idf
from ...featurize import Corpus
from ...featurize.blocks import Block, blocks
from ...featurize.catalog import EncoderSpec
from ...support.errors import MemeError
from ...support.probability import to_probabilities
from ...tasks.decision import Decision
from ...tasks.folds import FOLDS, number
from ...tasks.metrics import measure
from ...training.decision import cross_tuned
from ...training.examples import examples_of
from ...training.guessing import Guess, beats_guessing, best_guess, shuffled_score
from ...training.holdout import Split, fold_splits
from ...training.logistic import class_balance, fit_logistic, logits_of
from ...training.resampling import interval_of, resampled_scores
from ...training.scores import are_too_few

Inputs = list[Any]
"""Dense or sparse (examples, columns) matrices, whose rows have a length of about 1."""

_COMPONENTS = 64
_PENALTY = 2.0
_TOLERANCE = 2e-4
_MOST_TERMS = 5000


@dataclass(frozen=True)
class ProbeScore:
    score: float
    low: float
    high: float
    chance: float
    """The best that guessing does: one answer for all, or this probe's answers dealt at random."""
    beats_chance: bool


@dataclass(frozen=True, eq=False)
class ProbeAnswers:
    """For held-out `rows`. The matrices are (rows, classes)."""

    rows: np.ndarray
    examples: Examples
    probabilities: np.ndarray
    answers: np.ndarray

    def score_of(self, metric: str, kept: np.ndarray) -> float:
        return measure(metric, self.examples.targets.truth[kept], self.answers[kept], self.probabilities[kept])


class Probes:
    def __init__(self, corpus: Corpus, image_encoder: str | None, precision: str | None) -> None:
        """`corpus` is a `development` one. Encodes what is wanted and not yet cached."""
        self.corpus, self.vectors = corpus, _vectors(corpus, image_encoder, precision)
        self.examples, self.metric = examples_of(corpus), corpus.data.schema.metric
        self.train, val = corpus.data.rows("train"), corpus.data.rows("val")
        self.on_validation = not are_too_few(int(self.examples.in_first_score[val].sum()), len(val))
        self._splits = [(self.train, val)] if self.on_validation else self._folds

    @cached_property
    def _folds(self) -> list[Split]:
        return fold_splits(self.examples, np.arange(len(self.corpus)), FOLDS)

    @cached_property
    def by_field(self) -> dict[str, Inputs]:
        """All that is read of each text or image field. One that is empty throughout is left out."""
        task, hashed = self.corpus.data.task, terms(self.corpus, TERMS_VERSION)
        found: dict[str, Inputs] = {}
        for name, kind in ((task.context, "context"), (task.query, "query words")):
            if name and any(self.corpus.data.column(name)):
                # IDF reads no labels, so all rows may take part.
                found[name] = [tf_idf(hashed[kind], *fit_idf(hashed[kind], _MOST_TERMS))]
        for name, block in self.vectors.items():
            projection = fit_projection(self.corpus, block, np.arange(len(self.corpus)), _COMPONENTS)
            reduced = project(self.corpus, block, projection)[block.index].astype(np.float32)
            found.setdefault(name, []).append(reduced / np.float32(np.sqrt(reduced.shape[1])))
        return found

    @cached_property
    def image_likeness(self) -> list[np.ndarray]:
        """(examples,) cosines for each two image fields, with NaN where one is absent."""
        images = [block for name, block in self.vectors.items() if name in self.corpus.data.images]
        return [cosines(self.corpus, *pair) for pair in combinations(images, 2)]

    @cached_property
    def whole_input(self) -> Inputs:
        """Every field, and how the fields relate to one another."""
        data = self.corpus.data
        cues = [numbers([*data.task.signals(data).values()]), *(numbers([each]) for each in self.image_likeness)]
        categories = [one_hot(values) for values in data.task.categories(data).values()]
        return [*(matrix for inputs in self.by_field.values() for matrix in inputs), *cues, *categories]

    @cached_property
    def whole(self) -> ProbeAnswers:
        return self.answers(self.whole_input)

    @cached_property
    def whole_out_of_fold(self) -> ProbeAnswers:
        """For every training and validation example."""
        return self._answers(self.whole_input, self._folds) if self.on_validation else self.whole

    def guess_for(self, found: ProbeAnswers) -> Guess:
        scored = found.examples
        training, truth = self.examples.targets.take(self.train), scored.targets.truth[scored.in_first_score]
        return best_guess(self.metric, training, truth)

    def answers(self, inputs: Inputs) -> ProbeAnswers:
        """On the validation split if there is one, else out of fold."""
        return self._answers(inputs, self._splits)

    def score(self, found: ProbeAnswers) -> ProbeScore:
        kept = np.flatnonzero(found.examples.in_first_score)
        examples, answers = found.examples.take(kept), found.answers[kept]
        metric, truth = self.metric, examples.targets.truth
        resampled = resampled_scores(metric, truth, answers, found.probabilities[kept], examples.group)
        guess, shuffled = self.guess_for(found), shuffled_score(metric, truth, answers)
        is_better = beats_guessing(metric, examples, resampled, guess, shuffled)
        return ProbeScore(found.score_of(metric, kept), *interval_of(resampled), max(guess.score, shuffled), is_better)

    def _answers(self, inputs: Inputs, splits: Sequence[Split]) -> ProbeAnswers:
        rows = np.concatenate([held_out for _, held_out in splits])
        raw = np.vstack([self._predict(inputs, *split) for split in splits])
        examples = self.examples.take(rows)
        plain = Decision.plain(raw.shape[1], examples.multi_label)
        return ProbeAnswers(rows, examples, raw, cross_tuned(examples, raw, plain, self.metric, folds=2))

    def _predict(self, inputs: Inputs, rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """(held_out, classes) probabilities from a logistic regression on `rows`."""
        targets = self.examples.targets.take(rows)
        learned_from, importance = [matrix[rows] for matrix in inputs], class_balance(targets, 0.5)
        weights = fit_logistic(
            learned_from, targets.shares, _PENALTY, targets.multi_label, importance, tolerance=_TOLERANCE
        )
        return to_probabilities(logits_of([matrix[held_out] for matrix in inputs], weights), targets.multi_label)


def _vectors(corpus: Corpus, image_encoder: str | None, precision: str | None) -> dict[str, Block]:
    """By field. The defaults are vectors that `meme run` needs too, so nothing is encoded for the audit alone."""
    if not image_encoder:
        return {}
    if image_encoder != "auto" and "image" not in EncoderSpec.parse(image_encoder).kind.reads:
        raise MemeError(f"--image-encoder {image_encoder} does not read images. Try clip-image or resnet50.")
    wanted = []
    if any(any(keys) for keys in corpus.image_keys.values()):
        wanted.append(("image", "clip-image" if image_encoder == "auto" else image_encoder))
    if any(corpus.data.contexts) and not corpus.data.task.long_context:
        wanted.append(("text", "text"))
    encoders = corpus.encode([spec for _, spec in wanted], precision=precision, allow_missing=True)
    return {
        block.slot.name: block
        for (modality, _), encoder in zip(wanted, encoders, strict=True)
        for block in blocks(corpus, encoder, encoder.kind.vectors[0])
        if block.slot.modality == modality and (block.index >= 0).any()
    }


def numbers(columns: Sequence[Any]) -> np.ndarray:
    """(examples, columns), standardised. NaN becomes the mean."""
    values = np.ma.masked_invalid(np.array(columns, np.float32).T)
    standard = (values - values.mean(0)) / (values.std(0) + 1e-6)
    return (standard.filled(0) / np.sqrt(len(columns))).astype(np.float32)


def one_hot(values: Sequence[str]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(values), np.float32), (np.arange(len(values)), number(values))))
