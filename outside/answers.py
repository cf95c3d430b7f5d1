"""Another model's answers for the examples of a data set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..support.errors import counted, first_few
from ..tables.codebook import find_codebook
from ..tables.own_output import codebook_versions, origin_of
from ..tables.table import Table, label_key
from ..tasks import Dataset
from .answer_tables import AnswerRows, read_answer_rows
from .asked_lines import can_match_by_content, match_by_content
from .classes import Classes, ClassReader
from .image_names import FileHashes
from .matched import MatchedFile, describe_columns, model_of, tie_rows
from .matching import match
from .row_hashes import row_hashes

_MOST_OWN_CLASSES = 64


@dataclass(frozen=True, eq=False)
class AnswerFile(MatchedFile):
    rows: AnswerRows
    origin: str
    codebook_versions: frozenset[str]


def read_answers(table: Table, data: Dataset, file_hashes: FileHashes) -> AnswerFile:
    rows = read_answer_rows(table, data)
    matched = (match_by_content if can_match_by_content(table, data) else match)(table, data, file_hashes)
    rows_of, unknown = tie_rows(data, [matched.items[line] for line in rows.lines], rows.entities)
    columns = describe_columns(table, matched.columns, rows.columns)
    return AnswerFile(
        table.path, model_of(table), rows_of, unknown, columns, rows, origin_of([table]), codebook_versions(table)
    )


@dataclass(frozen=True, eq=False)
class ClassAnswers:
    """Matrices are (examples, classes), with NaN where there is no answer."""

    classes: Classes
    votes: np.ndarray
    """The share of an example's answers that give each class. Most have one answer."""
    probabilities: np.ndarray
    """Also NaN where the answer is a label alone."""
    outside_classes: np.ndarray
    """(examples,) booleans: answered, but with no class."""
    learned_from: np.ndarray
    """(examples,) booleans: answered by a model that was trained on it, which tells nothing of new data."""
    strange_labels: list[str]
    """Those that are no class, the commonest first."""
    unknown: int
    """Answers about a meme or a name that the data lacks, in any split."""

    @property
    def answered(self) -> np.ndarray:
        return ~np.isnan(self.votes[:, 0])

    @property
    def has_probabilities(self) -> np.ndarray:
        return ~np.isnan(self.probabilities[:, 0])

    @property
    def shares(self) -> np.ndarray:
        """The probabilities, or else the votes."""
        return np.where(self.has_probabilities[:, None], self.probabilities, self.votes)

    @property
    def chosen(self) -> np.ndarray:
        """Booleans, all false where there is no answer."""
        votes = np.nan_to_num(self.votes)
        if self.classes.multi_label:
            return votes > 0.5
        return (votes.argmax(1)[:, None] == np.arange(votes.shape[1])) & (votes > 0)

    @property
    def counts(self) -> dict[str, int]:
        """All but `unknown` add up to the examples."""
        return {
            "answered": int(self.answered.sum()),
            "unanswered": int((~(self.answered | self.outside_classes | self.learned_from)).sum()),
            "outside_classes": int(self.outside_classes.sum()),
            "learned_from": int(self.learned_from.sum()),
            "unknown": self.unknown,
        }

    def __str__(self) -> str:
        counts = self.counts
        strange = first_few((repr(label[:40]) for label in self.strange_labels), 3)
        parts = [
            f"{counts['answered']:,} of {counted(len(self.votes), 'example')} answered",
            f"{counts['unanswered']:,} unanswered",
            f"{counts['outside_classes']:,} outside the classes",
            f"{counts['unknown']:,} unknown to the data",
        ]
        if strange:
            parts.append(f"left out as no class: {strange}")
        if counts["learned_from"]:
            parts.append(f"{counts['learned_from']:,} left out, since that model was trained on them")
        if mixed := int((np.nan_to_num(self.votes) % 1 > 0).any(1).sum()):
            parts.append(f"{mixed:,} with several answers that differ, which count in equal parts")
        return "; ".join(parts)


@dataclass(frozen=True, eq=False)
class AnswerSource:
    """One model's answers, from one file or from one for each part of the data."""

    files: Sequence[AnswerFile]

    @property
    def origin(self) -> str:
        """The model, the days and the codebook, for answers from `meme ask`."""
        return ", and ".join(dict.fromkeys(file.origin for file in self.files if file.origin))

    def classes_for(self, data: Dataset) -> Classes:
        """The data's classes, or those of a coarser view if more answers are in that. Without labels, its own."""
        if not data.schema.labels:
            return self.own_classes()
        counts = self._label_counts()

        def fitting(labels: tuple[str, ...]) -> int:
            return sum(counts[label_key(label)] for label in labels)

        candidates = [data.task.labels or data.schema.labels, *(view.labels for view in data.task.views.values())]
        return Classes(max(candidates, key=fitting), data.schema.multi_label)

    def own_classes(self) -> Classes:
        """The commonest labels that it gives, for a study whose classes may not be settled yet."""
        labels = sorted(label for label, _ in self._label_counts().most_common(_MOST_OWN_CLASSES))
        several = any(len(each) != 1 for file in self.files for each in set(file.rows.labels) if each is not None)
        return Classes(tuple(labels) or ("",), several or len(labels) < 2)

    def _label_counts(self) -> Counter[str]:
        counts = Counter[str]()
        for file in self.files:
            for labels, count in Counter(file.rows.labels).items():
                counts.update(dict.fromkeys(map(label_key, labels or ()), count))
            counts.update({label_key(label): len(each) for label, each in file.rows.probabilities.items()})
        return counts

    def by_class(self, data: Dataset, classes: Classes | None = None) -> ClassAnswers:
        classes = classes or self.classes_for(data)
        reader = ClassReader(classes, find_codebook(data.path))
        votes, probabilities = _RowMeans(len(data), len(classes.labels)), _RowMeans(len(data), len(classes.labels))
        outside_classes, learned_from = np.zeros((2, len(data)), bool)
        strange = Counter[str]()
        for file in self.files:
            examples, rows = file.pairs(data)
            is_learned = file.rows.learned_from[rows]
            learned_from[examples[is_learned]] = True
            examples, rows = examples[~is_learned], rows[~is_learned]

            labels = [file.rows.labels[row] for row in rows.tolist()]
            by_label = {label: values[rows] for label, values in file.rows.probabilities.items()}
            own_probabilities = reader.probabilities(by_label, len(rows))
            own_votes = reader.votes(labels, own_probabilities)
            is_absent = np.isnan(own_votes[:, 0])
            votes.add(examples, own_votes)
            probabilities.add(examples[~is_absent], own_probabilities[~is_absent])

            outside_classes[examples[is_absent & np.array(list(map(bool, labels)), bool)]] = True
            for given, count in Counter(labels).items():
                strange.update(dict.fromkeys(reader.strangers(given or ()), count))
        learned_from &= votes.counts == 0
        outside_classes &= (votes.counts == 0) & ~learned_from
        strange_labels = [label for label, _ in strange.most_common()]
        unknown = sum(file.unknown for file in self.files)
        shares = votes.result()
        if classes.multi_label and all(file.rows.has_one_label_each for file in self.files):
            shares = np.ceil(shares)  # A line for each of a meme's labels.
        return ClassAnswers(
            classes, shares, probabilities.result(), outside_classes, learned_from, strange_labels, unknown
        )

    def present(self, data: Dataset) -> np.ndarray:
        """(examples,) booleans."""
        return self.by_class(data).answered

    def hashes(self, data: Dataset) -> np.ndarray:
        """(examples,) int64."""
        found = self.by_class(data)
        return row_hashes(np.hstack([found.votes, found.probabilities]))

    def coverage(self, data: Dataset) -> str:
        return str(self.by_class(data))


class _RowMeans:
    """For each example, the mean of the rows that are not NaN."""

    def __init__(self, examples: int, classes: int) -> None:
        self.totals = np.zeros((examples, classes), np.float32)
        self.counts = np.zeros(examples, np.int64)

    def add(self, examples: np.ndarray, values: np.ndarray) -> None:
        known = ~np.isnan(values[:, 0])
        np.add.at(self.totals, examples[known], values[known])
        np.add.at(self.counts, examples[known], 1)

    def result(self) -> np.ndarray:
        return self.totals / np.where(self.counts, self.counts, np.nan).astype(np.float32)[:, None]
