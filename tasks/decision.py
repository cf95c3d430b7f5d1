"""From a model's raw probabilities to calibrated ones, and to answers."""

from dataclasses import dataclass

import numpy as np

from ..support.probability import to_logits, to_probabilities


@dataclass(frozen=True)
class Decision:
    """Calibrated logits are `scale` * logits + `shift`. Answers are chosen after adding `bias` to those."""

    scale: float
    shift: tuple[float, ...]
    bias: tuple[float, ...]
    multi_label: bool = False

    @classmethod
    def plain(cls, classes: int, multi_label: bool) -> Decision:
        return cls(1.0, (0.0,) * classes, (0.0,) * classes, multi_label)

    def logits(self, raw: np.ndarray) -> np.ndarray:
        """`raw` and the result are (examples, classes), as in the other methods."""
        return self.scale * to_logits(raw, self.multi_label) + np.array(self.shift)

    def probabilities(self, raw: np.ndarray) -> np.ndarray:
        return to_probabilities(self.logits(raw), self.multi_label)

    def answers(self, raw: np.ndarray, mention_sets: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """Booleans. `fixed` is the class that each example gets whatever the model says, or -1."""
        merits = self.scale * to_logits(raw, self.multi_label) + np.add(self.shift, self.bias)
        if self.multi_label:
            return merits > 0
        chosen = merits.argmax(1)
        # An entity's second mention takes its second best class, and so on.
        for rows in _repeated_mentions(mention_sets):
            ranking = np.argsort(-merits[rows[0]], kind="stable")
            chosen[rows] = ranking[np.arange(len(rows)) % len(ranking)]
        return np.where(fixed >= 0, fixed, chosen)[:, None] == np.arange(raw.shape[1])


def _repeated_mentions(mention_sets: np.ndarray) -> list[np.ndarray]:
    """The rows of each set that has several."""
    if not len(mention_sets):
        return []
    rows = np.flatnonzero(np.bincount(mention_sets)[mention_sets] > 1)
    rows = rows[np.argsort(mention_sets[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(mention_sets[rows])) + 1) if len(rows) else []


def credit_mentions(answers: np.ndarray, truth: np.ndarray, mention_sets: np.ndarray) -> np.ndarray:
    """Repeats of an entity cannot be told apart, so each of their answers goes to the mention that it fits."""
    credited = answers.copy()
    for rows in _repeated_mentions(mention_sets):
        spare, unmatched = rows.tolist(), []
        for row in rows:
            fitting = next((other for other in spare if (answers[other] == truth[row]).all()), None)
            if fitting is None:
                unmatched.append(row)
            else:
                spare.remove(fitting)
                credited[row] = answers[fitting]
        credited[unmatched] = answers[spare]
    return credited
