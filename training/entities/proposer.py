"""A filter that gives each candidate the probability that annotators would list it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from ...artifacts.arrays import State, nest, pack, under, unpack
from ...featurize import Corpus
from ...featurize.resolved import per_corpus
from ...support.probability import to_probabilities
from ...tasks.folds import assign_folds
from ..logistic import fit_logistic
from .candidates import KINDS, Candidate, candidates, listing_rate
from .captions import TokenisedCaption
from .memory import Annotated, NameMemory

PROPOSER = "proposer"
"""Its prefix in a run's weights."""
_TAKES_ROLE_RULE = "takes role rule"

_ENOUGH_CAPTIONS = 1000
"""The filter has few weights, and more captions than these barely improve it."""
_PENALTY = 10
_HALF_TRUSTED = 10
"""A filter that saw this many listed names counts as much as the rule of thumb."""
_SPOTTED_CHANCE = 0.5
_SPOTTED_LOG_ODDS = 0.9
"""What a named-entity model's vote adds for a new name. It is fixed, so that training need not run that model."""


@dataclass(frozen=True)
class _Filter:
    """Logistic regression for one kind of candidate."""

    weights: dict[str, float]
    intercept: float
    trust: float

    @classmethod
    def fit(cls, found: Sequence[Candidate], is_listed: Sequence[bool]) -> _Filter:
        listed = sum(is_listed)
        trust = listed / (listed + _HALF_TRUSTED)
        if listed in (0, len(found)):
            # Nothing tells them apart, so each has the same odds: Laplace's, for that many in a row.
            return cls({}, log(listed + 1), trust)
        matrix = np.array([list(candidate.evidence.values()) for candidate in found], np.float32)
        # The floor keeps a column that barely varies here from outweighing the rest on other memes.
        mean, scale = matrix.mean(0), np.maximum(matrix.std(0), 0.2)
        shares = np.array(is_listed, np.float32)[:, None]
        fitted = fit_logistic([(matrix - mean) / scale], shares, _PENALTY, multi_label=True)[:, 0]
        weights = fitted[:-1] / scale
        by_column = dict(zip(found[0].evidence, weights.tolist(), strict=True))
        return cls(by_column, float(fitted[-1] - mean @ weights), trust)

    def log_odds(self, candidate: Candidate) -> float:
        return self.intercept + sum(weight * candidate.evidence[column] for column, weight in self.weights.items())


@dataclass(frozen=True)
class Proposer:
    memory: NameMemory
    filters: dict[str, _Filter]
    """For each of `KINDS`."""
    takes_role_rule: bool = True
    """False for one that an older release stored, whose model must answer as it did."""

    @classmethod
    def fit(cls, memes: Sequence[Annotated], group_keys: np.ndarray) -> Proposer:
        """`group_keys` is (memes,). The filter sees each caption through a memory that lacks the caption's group."""
        found = {kind: list[Candidate]() for kind in KINDS}
        is_listed = {kind: list[bool]() for kind in KINDS}
        folds, wanted = assign_folds(group_keys), _ENOUGH_CAPTIONS
        for fold in np.unique(folds):
            others = [memes[place] for place in np.flatnonzero(folds != fold).tolist()]
            if not others:
                break
            memory = NameMemory.of(others)
            held_out = [memes[place] for place in np.flatnonzero(folds == fold)[:wanted].tolist()]
            for meme in held_out:
                for candidate in candidates(meme.caption, memory):
                    found[candidate.kind].append(candidate)
                    is_listed[candidate.kind].append(candidate.name in meme.names)
            wanted -= len(held_out)
            if not wanted:
                break
        return cls(NameMemory.of(memes), {kind: _Filter.fit(found[kind], is_listed[kind]) for kind in KINDS})

    @classmethod
    def restored(cls, state: State) -> Proposer:
        filters = {kind: _Filter(**stored) for kind, stored in unpack(state["filters"]).items()}
        takes_role_rule = _TAKES_ROLE_RULE in state and unpack(state[_TAKES_ROLE_RULE])
        return cls(NameMemory.restored(under("memory", state)), filters, takes_role_rule)

    def state(self) -> State:
        filters = {kind: vars(each) for kind, each in self.filters.items()}
        own = {"filters": pack(filters), _TAKES_ROLE_RULE: pack(self.takes_role_rule)}
        return nest("memory", self.memory.state()) | own

    def probabilities(self, text: str, spotted: Collection[str] = ()) -> dict[str, float]:
        """By spelling, likeliest first. `spotted` has the `name_form` of what a named-entity model found."""
        found = candidates(TokenisedCaption(text), self.memory, spotted)
        probabilities = {
            candidate.spelling: self._probability(candidate, candidate.name in spotted) for candidate in found
        }
        return dict(sorted(probabilities.items(), key=lambda pair: -pair[1]))

    def _probability(self, candidate: Candidate, is_spotted: bool) -> float:
        own = self.filters[candidate.kind]
        log_odds = own.log_odds(candidate) + _SPOTTED_LOG_ODDS * (is_spotted and candidate.kind == "new")
        learned = to_probabilities(np.array([[log_odds]]), multi_label=True).item()
        return own.trust * learned + (1 - own.trust) * self._rule_of_thumb(candidate, is_spotted)

    def _rule_of_thumb(self, candidate: Candidate, is_spotted: bool) -> float:
        """For training sets that have too few names of this kind to learn from."""
        if candidate.kind == "known":
            return listing_rate(self.memory.names[candidate.name])
        if candidate.kind == "new" and is_spotted and not candidate.evidence["within a name"]:
            return _SPOTTED_CHANCE
        return 0


@per_corpus
def proposer_state(corpus: Corpus) -> State:
    """Learned from the training split, for a run's weights."""
    data = corpus.data
    train = data.rows("train")
    first_rows = train[np.unique(data.item_of[train], return_index=True)[1]]
    memes = [
        Annotated(data.contexts[row], [example.name for example in data.items[data.item_of[row]].examples])
        for row in first_rows.tolist()
    ]
    return nest(PROPOSER, Proposer.fit(memes, corpus.group_keys[first_rows]).state())
