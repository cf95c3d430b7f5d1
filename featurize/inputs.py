"""What each kind of encoder reads of a data set, and under which keys its answers are stored."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ..support.errors import MemeError
from ..support.files import content_key
from ..tasks import Dataset, Task
from .catalog import EncoderKind
from .fingerprint import PinnedEncoder
from .mixing import entries_of, holders
from .resolved import ResolvedData, per_corpus

_PASSAGE_WORDS = (12, 50)
_NEAREST_PASSAGES = 2
_LEAD_WORDS = 80
_UNRELATED_BELOW = 0.35


@dataclass
class Slot:
    """One input of each example, such as its image. A key of None means that the example lacks it."""

    name: str
    modality: str
    keys: Sequence[bytes | None]
    payloads: Sequence[Any]

    @cached_property
    def distinct(self) -> dict[bytes, Any]:
        return {key: payload for key, payload in zip(self.keys, self.payloads, strict=True) if key}


class Passage(NamedTuple):
    place: int
    text: str
    similarity: float


class Illustrated(NamedTuple):
    """A question about an image whose tokens are cached."""

    text: str
    image: bytes
    holder: str
    """The fingerprint under which the image's tokens lie."""
    file: str | bytes
    """The image's path or its bytes, where a library's own preprocessing may need its shape. Otherwise empty."""


@lru_cache(maxsize=4096)
def split_passages(text: str) -> tuple[str, ...]:
    """Sentences, with short ones joined and long ones cut."""
    shortest, longest = _PASSAGE_WORDS
    passages, current = [], []
    for sentence in re.split(r"(?<=[.!?।])[\"”’]?\s+|\n+", text):
        found = sentence.split()
        for start in range(0, len(found), longest):
            current += found[start : start + longest]
            if len(current) >= shortest:
                passages.append(" ".join(current))
                current = []
    return (*passages, " ".join(current)) if current else tuple(passages)


def _keyed(name: str, modality: str, payloads: Sequence[tuple[str | bytes, ...] | None]) -> Slot:
    return Slot(name, modality, [content_key(*payload) if payload else None for payload in payloads], payloads)


def _images(corpus: ResolvedData, encoder: PinnedEncoder) -> list[Slot]:
    paths = {name: [ref and ref.source for ref in refs] for name, refs in corpus.data.images.items()}
    return [Slot(name, "image", keys, paths[name]) for name, keys in corpus.image_keys.items()]


def _texts(corpus: ResolvedData, encoder: PinnedEncoder) -> list[Slot]:
    return [
        Slot(name, "text", [content_key(text) if text.strip() else None for text in texts], texts)
        for name, texts in corpus.data.texts.items()
    ]


def _pairs(corpus: ResolvedData, encoder: PinnedEncoder) -> list[Slot]:
    pairs = zip(corpus.data.contexts, corpus.data.queries, strict=True)
    return [_keyed("pair", "pair", [pair if all(map(str.strip, pair)) else None for pair in pairs])]


def ranked_passages(corpus: ResolvedData, retriever: PinnedEncoder) -> list[list[Passage]]:
    """Each example's passages, the nearest to its query first."""
    (slot,) = _pairs(corpus, retriever)
    stored = entries_of(corpus.cache, retriever, "pair-similarities").read(list(slot.distinct))
    ranked = {}
    for (key, (context, _)), similarities in zip(slot.distinct.items(), stored, strict=True):
        nearness = similarities[:, 0].tolist()
        passages = [Passage(place, text, nearness[place]) for place, text in enumerate(split_passages(context))]
        ranked[key] = sorted(passages, key=lambda passage: -passage.similarity)
    return [ranked[key] if key else [] for key in slot.keys]


def evidence(corpus: ResolvedData, retriever: PinnedEncoder | None) -> list[str]:
    """What a pair model reads of each context."""
    data = corpus.data
    if retriever is None:
        return list(map(data.task.excerpt, data.contexts, data.queries, strict=True))
    read = map(passages_read, ranked_passages(corpus, retriever))
    return [" ".join(passage.text for passage in passages) for passages in read]


def passages_read(ranked: list[Passage]) -> list[Passage]:
    """The opening and the nearest, in order. None of an unrelated document, which needs no costly model to tell."""
    if not ranked or ranked[0].similarity < _UNRELATED_BELOW:
        return []
    opening = [passage for passage in ranked if passage.place == 0]
    later = [passage for passage in ranked if passage.place > 0]
    return sorted(opening + later[:_NEAREST_PASSAGES])


def _fill(templates: Sequence[str], data: Dataset, contexts: list[str]) -> list[tuple[str, ...] | None]:
    filled: list[tuple[str, ...] | None] = []
    for context, whole, query in zip(contexts, data.contexts, data.queries, strict=True):
        lead = " ".join(whole.split(maxsplit=_LEAD_WORDS)[:_LEAD_WORDS])
        texts = tuple(template.format(context=context, lead=lead, query=query) for template in templates)
        filled.append(texts if texts[0].strip() else None)
    return filled


def _probes(corpus: ResolvedData, encoder: PinnedEncoder) -> list[Slot]:
    data = corpus.data
    contexts = evidence(corpus, encoder.source)
    return [_keyed(name, "probe", _fill(pair, data, contexts)) for name, pair in data.task.probes.items()]


def _questions(corpus: ResolvedData, encoder: PinnedEncoder) -> list[Slot]:
    data = corpus.data
    contexts = evidence(corpus, encoder.source)
    template = question_template(data.task, encoder.question)
    return [_keyed("question", "question", _fill((template, "{query}"), data, contexts))]


def _illustrated(corpus: ResolvedData, encoder: PinnedEncoder) -> list[Slot]:
    """The question with the first image's cached tokens. An example without that image has no answer."""
    if encoder.source is None or encoder.source.weights != encoder.weights:
        raise MemeError(f"{encoder.name} reads its own checkpoint's image tokens. Name no source with @.")
    data = corpus.data
    filled = _fill([question_template(data.task, encoder.question)], data, evidence(corpus, None))
    refs = next(iter(data.images.values()), [None] * len(data))
    files = [ref.source if ref and encoder.preprocess == "library" else "" for ref in refs]
    payloads = [
        Illustrated(texts[0].strip(), image, holder, file) if texts and image else None
        for texts, (image, holder), file in zip(filled, _first_images(corpus, encoder.source), files, strict=True)
    ]
    keys = [each and content_key(each.text, each.image, each.holder) for each in payloads]
    return [Slot("question", "illustrated", keys, payloads)]


def _first_images(corpus: ResolvedData, source: PinnedEncoder) -> list[tuple[bytes | None, str]]:
    """Each example's first image, and the fingerprint under which its tokens lie."""
    keys: Sequence[bytes | None] = next(iter(corpus.image_keys.values()), [None] * len(corpus.data))
    return list(zip(keys, holders(corpus.cache, source, "image-tokens", keys), strict=True))


def _grounded(corpus: ResolvedData, encoder: PinnedEncoder) -> list[Slot]:
    """The context with the first image's cached tokens, and the query alone."""
    if encoder.source is None or "image" not in encoder.source.kind.reads:
        raise MemeError(f"{encoder.name} reads an image encoder's tokens. Name one, as in {encoder.name}@vgg.")
    data, images = corpus.data, _first_images(corpus, encoder.source)
    inputs = {"meme": [(text, *image) for text, image in zip(data.contexts, images, strict=True)]}
    if data.task.query:
        inputs[data.task.query] = [(query, None, encoder.source.fingerprint) for query in data.queries]
    return [
        Slot(
            name,
            "grounded",
            [content_key(text, image or b"", source) if text or image else None for text, image, source in payloads],
            payloads,
        )
        for name, payloads in inputs.items()
    ]


READERS: dict[str, Callable[[ResolvedData, PinnedEncoder], list[Slot]]] = {
    "image": _images,
    "text": _texts,
    "pair": _pairs,
    "probe": _probes,
    "question": _questions,
    "illustrated": _illustrated,
    "grounded": _grounded,
}


@per_corpus
def slots(corpus: ResolvedData, encoder: PinnedEncoder) -> list[Slot]:
    return [slot for modality in encoder.kind.reads for slot in READERS[modality](corpus, encoder)]


def needs_source(kind: EncoderKind, task: Task) -> bool:
    return kind.source is not None and (reads_source_tokens(kind) or task.long_context)


def reads_source_tokens(kind: EncoderKind) -> bool:
    return "grounded" in kind.reads or "illustrated" in kind.reads


def reads_images(kind: EncoderKind) -> bool:
    return "image" in kind.reads or reads_source_tokens(kind)


def outputs(kind: EncoderKind, tokens: bool) -> tuple[str, ...]:
    return kind.vectors + kind.details + (kind.tokens if tokens else ())


_MOST_CHARACTERS = 1000


def question_template(task: Task, question: str | None) -> str:
    """The task's prompt, or the user's question after the context. Its braces are text, but for the query's name."""
    if question is None:
        return task.question
    literal = _escaped(question)
    if task.query:
        literal = literal.replace(_escaped(_place_of_query(task)), "{query}")
    return "{context}\n" + literal


def check_question(task: Task, question: str | None) -> None:
    if question and len(question) > _MOST_CHARACTERS:
        raise MemeError(f"The question has {len(question):,} characters, past the limit of {_MOST_CHARACTERS:,}.")
    if question and task.query and _place_of_query(task) not in question:
        raise MemeError(f"The question must say where each {task.query} goes. Put {_place_of_query(task)} in it.")


def _place_of_query(task: Task) -> str:
    return "{" + str(task.query) + "}"


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
