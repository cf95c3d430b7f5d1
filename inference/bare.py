"""Images alone as a model's input: their items, and the roles of the entities that their text suggests."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from ..artifacts.arrays import State, under, unpack
from ..artifacts.manifest import Manifest
from ..featurize import Corpus
from ..featurize.catalog import EncoderSpec
from ..featurize.mixing import entries_of
from ..support.errors import MemeError
from ..support.files import content_key
from ..tables.table import ImageRef
from ..tasks import Dataset, Schema, Task
from ..tasks.items import Item
from ..tasks.loading.from_records import IN_MEMORY, image_ref
from ..tasks.words import plain
from ..training.entities.captions import name_form
from ..training.entities.proposer import PROPOSER, Proposer
from ..training.entities.role_rule import LEAST_THRESHOLD, RoleRule
from .answers import Prediction
from .counted_names import KNOWN_NAMES, propose_by_counts

_MOST_ENTITIES = 6
_LEAST_PROBABILITY = 0.3
"""Without a `RoleRule`, macro-F1 over (meme, name, role) is level from 0.25 to 0.35, out of fold on HVVMemes."""
_MOST_FOR_RULE = 10
Spans = Sequence[Sequence[int]]
Propose = Callable[[str, Spans], Collection[str]]
"""From a text, and a named-entity model's spans in it, to names."""


def _bare_item(task: Task, name: str, image: ImageRef | None, text: str, queries: Sequence[str]) -> Item:
    if image is None:
        raise MemeError(f"{name} is empty. Give a path or a PIL image.")
    return task.bare_item(image.name, image, text, queries)


def bare_dataset(task: Task, schema: Schema, images: Sequence[Any], texts: Sequence[str] | None) -> Dataset:
    """`images` are paths or PIL images. Each item has one empty query, until its text is known."""
    if texts is not None and len(texts) != len(images):
        raise MemeError(f"There are {len(images)} images but {len(texts)} texts. Give one text for each image.")
    items = []
    for place, image in enumerate(images):
        name = f"image {place}"
        items.append(_bare_item(task, name, image_ref(image, name), texts[place] if texts else "", [""]))
    return Dataset(task, schema, IN_MEMORY, items, {IN_MEMORY: items}, is_bare=True)


def _asked_and_proposed(asked: Sequence[str], proposed: Collection[str]) -> list[str]:
    """Each name once, in the user's spelling if they asked for it."""
    distinct = {name.lower(): name for name in asked}
    taken = set(map(plain, asked))
    return [*distinct.values(), *(name for name in proposed if plain(name) not in taken)]


@dataclass(frozen=True)
class LearnedProposals:
    """A `Propose`. With a `rule` it also proposes doubtful names, for the rule to settle once their roles are known."""

    proposer: Proposer
    rule: RoleRule | None = None

    def __call__(self, text: str, named: Spans) -> dict[str, float]:
        """The likeliest names, with their probabilities. A training name is spelled as in training."""
        least, most = (LEAST_THRESHOLD, _MOST_FOR_RULE) if self.rule else (_LEAST_PROBABILITY, _MOST_ENTITIES)
        probabilities = self.proposer.probabilities(text, {name_form(text[start:end]) for start, end in named})
        return {name: probability for name, probability in islice(probabilities.items(), most) if probability >= least}


def stored_proposer(weights: Iterable[State], manifest: Manifest | None = None) -> Propose:
    """The first learned proposer among the weights of a model's parts. Failing that, their counts of names.

    `manifest` is the whole model's, whose scores give the rule.
    """
    counts = {}
    for state in weights:
        if learned := under(PROPOSER, state):
            proposer = Proposer.restored(learned)
            return LearnedProposals(proposer, RoleRule.of(manifest) if manifest and proposer.takes_role_rule else None)
        if KNOWN_NAMES in state:
            counts = unpack(state[KNOWN_NAMES])
    return partial(propose_by_counts, known=counts)


def predict_proposed(
    corpus: Corpus, asked: Sequence[str], propose: Propose, ner: str | None, predict: Callable[[Corpus], Prediction]
) -> Prediction:
    """Each image gets a role for each `asked` name, and for the names that its text suggests."""
    spans = _named_spans(corpus, ner)
    if not (isinstance(propose, LearnedProposals) and propose.rule):
        return predict(_with_names(corpus, asked, {text: propose(text, named) for text, named in spans.items()}))
    proposed = {text: propose(text, named) for text, named in spans.items()}
    prediction = predict(_with_names(corpus, asked, proposed))
    return _settled(prediction, asked, proposed, propose.rule)


def _named_spans(corpus: Corpus, ner: str | None) -> dict[str, Spans]:
    """By text, for those that are not blank."""
    (encoder,) = corpus.encode([EncoderSpec("ner", ner)])
    texts = [text for text in dict.fromkeys(corpus.data.contexts) if text.strip()]
    stored = entries_of(corpus.cache, encoder, "text-names").read([content_key(text) for text in texts])
    return {text: json.loads(spans.tobytes()) for text, spans in zip(texts, stored, strict=True)}


def _with_names(corpus: Corpus, asked: Sequence[str], proposed: Mapping[str, Collection[str]]) -> Corpus:
    """An example for each name. `proposed` is by text."""
    data, items = corpus.data, []
    for item, text in zip(data.items, data.contexts, strict=True):
        names = _asked_and_proposed(asked, proposed.get(text, []))
        made = _bare_item(data.task, item.id, item.images["image"], text, names)
        items.append(replace(item, texts=made.texts, examples=made.examples))
    return corpus.with_data(replace(data, items=items))


@dataclass
class _RuledPrediction(Prediction):
    roles: np.ndarray
    """(examples, roles) booleans, in place of the decision rule's."""

    @cached_property
    def chosen(self) -> np.ndarray:
        return self.roles


def _settled(
    prediction: Prediction, asked: Sequence[str], proposed: Mapping[str, Mapping[str, float]], rule: RoleRule
) -> Prediction:
    """Without the proposals that the rule leaves out. An `asked` name keeps the model's own answer."""
    data = prediction.data
    is_asked = np.array([name in asked for name in data.names], bool)
    listed = [proposed.get(text, {}).get(name, 0) for text, name in zip(data.contexts, data.names, strict=True)]
    roles = np.where(is_asked[:, None], prediction.chosen, rule.answers(np.array(listed), prediction.probabilities))
    is_kept = roles.any(1)
    in_turn = iter(is_kept.tolist())
    items = [replace(item, examples=[example for example in item.examples if next(in_turn)]) for item in data.items]
    corpus = prediction.corpus.with_data(replace(data, items=items))
    return _RuledPrediction(corpus, prediction.raw[is_kept], prediction.decision, prediction.retriever, roles[is_kept])
