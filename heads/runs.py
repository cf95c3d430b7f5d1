"""From a trained model's held-out probabilities to a run on disk. Heads and fine-tuning share this."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..artifacts.arrays import State, pack
from ..artifacts.run import Manifest, Run, is_run, save_run
from ..ensemble.decision import Decision
from ..ensemble.scores import held_out_scores
from ..featurize.catalog import PinnedEncoder
from ..heads.bridge import image_paths
from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import digest
from ..tasks import Dataset
from ..tasks.folds import assign_folds
from ..tasks.scoring import Examples
from ..tasks.words import phrases, plain

KNOWN_NAMES = "known names"


def check_runs_folder(out: Path) -> None:
    if is_run(out) or out.is_file():
        raise MemeError(f"{out} is not a folder of runs. Choose another --out.")


def examples_of(data: Dataset) -> Examples:
    if Examples not in data.memo:
        data.memo[Examples] = Examples.of(data)
    return data.memo[Examples]


def _masked_images(data: Dataset) -> int:
    return sum(path not in data.file_keys for path in image_paths(data))


def note_oddities(data: Dataset) -> None:
    if data.carved:
        say(f"There is no validation table, so {len(data.rows('val')):,} of {len(data):,} examples are held out.")
    if masked := _masked_images(data):
        say(f"{masked:,} images are missing and masked.")
    for split in ("train", "val"):
        counts = np.bincount(data.y[data.rows(split)], minlength=len(data.schema.labels))
        if absent := [label for label, count in zip(data.schema.labels, counts, strict=True) if not count]:
            say(f"The {split} split has no examples of: {first_few(absent)}. These classes are absent from it.")
    if repeats := int(examples_of(data).in_train.sum()):
        say(f"{repeats:,} validation examples repeat a training example. Scores are also given without these repeats.")


def fold_splits(data: Dataset, rows: np.ndarray, folds: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rows to fit on and rows to predict. Every run over the same data gets the same folds."""
    fold_of = assign_folds(data.groups[rows], data.y[rows], folds)
    if not fold_of.any():
        raise MemeError(f"{data.path} has too few unrelated examples for cross-validation. Add more.")
    return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in np.unique(fold_of)]


@dataclass
class Plan:
    """A configuration, whose runs differ in their seed alone."""

    kind: str
    name: str
    data: Dataset
    settings: dict[str, Any]
    encoders: Sequence[PinnedEncoder] = ()
    tokens: bool = False
    members: Sequence[Run] = ()
    depends_on: list[str] = field(default_factory=list)
    """Digests of whatever else changes the result."""

    @property
    def config(self) -> str:
        inputs = [encoder.to_json() for encoder in self.encoders], [run.manifest.checksums for run in self.members]
        return digest([self.kind, self.settings, self.data.hash, self.data.schema, inputs, self.depends_on])

    def path(self, out: Path, seed: int) -> Path:
        return out / f"{re.sub(r'[^a-zA-Z0-9+-]+', '_', self.name)[:80]}_{self.config[:8]}_seed{seed}"

    def save(
        self,
        path: Path,
        seed: int,
        state: State,
        probabilities: np.ndarray,
        chose: Sequence[str],
        history: list[dict[str, float]],
        notes: str = "",
        extras: Callable[[Path], None] | None = None,
    ) -> Run:
        data, examples = self.data, examples_of(self.data)
        known = ~np.isnan(probabilities[:, 0])
        decision = Decision.calibrating(probabilities[known], data.y[known])
        scores = held_out_scores(
            data.schema, examples, decision.scores(probabilities), decision.probabilities(probabilities), chose
        )
        described = {
            "hash": data.hash,
            "path": str(data.path.resolve()),
            "fields": [*data.texts, *data.images],
            "class_counts": np.bincount(data.y[data.rows("train")], minlength=len(data.schema.labels)).tolist(),
            "masked_images": _masked_images(data),
        }
        if data.task.names_entities:
            state = state | {KNOWN_NAMES: pack(_known_names(data))}
        encoders = [e.to_json() | {"tokens": self.tokens and bool(e.kind.tokens)} for e in self.encoders]
        manifest = Manifest(
            self.kind,
            self.name,
            self.config,
            seed,
            data.schema,
            self.settings,
            encoders,
            described,
            scores,
            decision.to_json(),
            history,
            notes,
        )
        return save_run(path, manifest, state, examples, probabilities, self.members, extras)


def _known_names(data: Dataset) -> dict[str, tuple[int, int]]:
    """For each training name: in how many captions it is an entity, and in how many it occurs at all."""
    if KNOWN_NAMES not in data.memo:
        train = data.rows("train")
        listed: dict[int, set[str]] = {}
        for row in train.tolist():
            listed.setdefault(int(data.item_of[row]), set()).add(plain(data.queries[row]))
        names = set().union(*listed.values()) - {""}
        chosen, occurs = Counter[str](), Counter[str]()
        for item, entities in listed.items():
            found = {phrase for phrase, _, _ in phrases(data.items[item].texts.get(data.task.context, ""))} & names
            occurs.update(found)
            chosen.update(found & entities)
        data.memo[KNOWN_NAMES] = {name: (chosen[name], occurs[name]) for name in sorted(names)}
    return data.memo[KNOWN_NAMES]
