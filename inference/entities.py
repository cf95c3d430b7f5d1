"""Proposing the entities of a meme from its text."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ..artifacts.arrays import State, under, unpack
from ..training.naming.captions import name_form
from ..training.naming.proposer import PROPOSER, Proposer
from .counted_names import KNOWN_NAMES, propose_by_counts

MOST_ENTITIES = 6
_LEAST_PROBABILITY = 0.3
"""Macro-F1 over (meme, name, role) is level from 0.25 to 0.35, out of fold on HVVMemes."""

Spans = Sequence[Sequence[int]]
Propose = Callable[[str, Spans], list[str]]
"""From a text, and a named-entity model's spans in it, to names."""


def propose(text: str, named: Spans, proposer: Proposer) -> list[str]:
    """The likeliest names. A training name is spelled as in training, and a new one as in the text."""
    probabilities = proposer.probabilities(text, {name_form(text[start:end]) for start, end in named})
    return [name for name, probability in probabilities.items() if probability >= _LEAST_PROBABILITY][:MOST_ENTITIES]


def stored_proposer(weights: Iterable[State]) -> Propose:
    """The first learned proposer among the weights of a model's parts. Failing that, their counts of names."""
    counts = {}
    for state in weights:
        if learned := under(PROPOSER, state):
            return partial(propose, proposer=Proposer.restored(learned))
        if KNOWN_NAMES in state:
            counts = unpack(state[KNOWN_NAMES])
    return partial(propose_by_counts, known=counts)
