"""Choosing at once which proposed names to keep and which role each gets, so that macro-F1 is highest."""

from dataclasses import dataclass

import numpy as np

from ...artifacts.manifest import Manifest

LEAST_THRESHOLD = 0.1
"""No name is kept at a lower probability, so no less likely one needs a role."""
_SHARE_OF_F1 = 0.2
"""Out of fold on HVVMemes, macro-F1 is level from 0.2 to 0.3, and the lowest finds most names."""


@dataclass(frozen=True)
class RoleRule:
    """An answer raises its role's F1 if its chance of being right is over half that F1, and more so for a rare role.

    F1 on proposed names is unknown, and is taken to be in proportion to that on given names. Arrays are (roles,).
    """

    thresholds: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, manifest: Manifest) -> RoleRule | None:
        """None for a model that serves another metric, or has no held-out scores to go by."""
        per_class = manifest.scores.get("oof", manifest.headline).per_class
        if manifest.schema.metric != "macro-f1" or not per_class:
            return None
        f1, counts = np.array([(per_class[role].f1, per_class[role].count) for role in manifest.schema.labels]).T
        return cls(np.maximum(_SHARE_OF_F1 * f1, LEAST_THRESHOLD), 1 / np.maximum(counts, 1))

    def answers(self, listed: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """(names, roles) booleans, with none for a name to leave out.

        `listed` is (names,): the chance that annotators list each. `probabilities` is (names, roles), if they do.
        """
        gains = (listed[:, None] * probabilities - self.thresholds) * self.weights
        is_best = gains.argmax(1)[:, None] == np.arange(len(self.weights))
        return is_best & (gains > 0)
