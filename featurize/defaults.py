"""The checkpoints that commands use when the user names none, which follow from the language of the texts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from ..support.checkpoints.published import published
from ..support.console import say
from ..support.errors import first_few
from ..support.language import parse_languages
from ..support.language_detection import other_languages
from ..tasks import Dataset
from .catalog import ENCODERS, EncoderSpec
from .fingerprint import PinnedEncoder
from .images.files import ImageFiles
from .resolved import ResolvedData, per_corpus

FOR_ENGLISH = {name: ENCODERS[name].checkpoint for name in ("clip", "text")}
FOR_ANY_LANGUAGE = {
    "clip": "hf-hub:timm/ViT-B-16-SigLIP2",
    "text": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}

_SHARE_TO_SWITCH = 0.05
"""From this share of texts in other languages, the larger multilingual encoders are worth their time."""
_SHARE_TO_MENTION = 0.01
"""Below this share, other languages are mostly the detector's mistakes."""
_MOST_TEXTS = 5000

_said: WeakKeyDictionary[ImageFiles, set[str]] = WeakKeyDictionary()
"""Every part and view of a corpus shares its `files`."""


def default_checkpoints(corpus: ResolvedData) -> dict[str, str]:
    """By encoder name, for `clip` and `text`. Text that is read from images counts, so call this after OCR."""
    if reason := _reason_for_any_language(corpus):
        names = " and ".join(FOR_ANY_LANGUAGE.values())
        _say_once(
            corpus, f"{reason}, so the default encoders are multilingual: {names}. --language en keeps the others."
        )
        return dict(FOR_ANY_LANGUAGE)
    return dict(FOR_ENGLISH)


def with_default(spec: EncoderSpec, corpus: ResolvedData) -> EncoderSpec:
    """With the checkpoint that suits the corpus, unless it names one."""
    name, checkpoint = spec.name.removesuffix("-image"), spec.checkpoint
    if checkpoint is None and name in FOR_ENGLISH:
        checkpoint = default_checkpoints(corpus)[name]
    return replace(spec, checkpoint=checkpoint, source=spec.source and with_default(spec.source, corpus))


def default_encoder(name: str, corpus: ResolvedData) -> EncoderSpec:
    return with_default(EncoderSpec(name), corpus)


def warn_of_languages(encoders: Iterable[PinnedEncoder], data: Dataset) -> None:
    """Says so if encoders that know only English are given texts in other languages."""
    readers = [encoder for encoder in encoders if encoder.kind.reads != ("image",)]
    english_only = sorted({encoder.checkpoint for encoder in readers if published(encoder.checkpoint).english_only})
    if english_only and (finding := _named_language(data) or _other_languages(data.contexts, _SHARE_TO_MENTION)):
        say(f"{finding}, and these encoders read only English: {first_few(english_only)}. Do not rely on those rows.")


def _named_language(data: Dataset) -> str | None:
    """The opening of a sentence, if the user has named a language other than English."""
    named = data.schema.options.language or ""
    return f"--language is {named}" if any(each.language != "en" for each in parse_languages(named)) else None


@per_corpus
def _reason_for_any_language(corpus: ResolvedData) -> str | None:
    """What the user named outweighs what is detected."""
    if corpus.data.schema.options.language:
        return _named_language(corpus.data)
    return _other_languages([text for texts in corpus.data.texts.values() for text in texts], _SHARE_TO_SWITCH)


def _other_languages(texts: Sequence[str], least_share: float) -> str | None:
    """The opening of a sentence about the texts that are not in English, if they are at least this share."""
    distinct = sorted(set(texts))
    share, names = other_languages(distinct[:: len(distinct) // _MOST_TEXTS + 1])
    if share < least_share:
        return None
    finding = f"About {share:.0%} of the text is not in English"
    return f"{finding} ({', '.join(names)})" if names else finding


def _say_once(corpus: ResolvedData, message: str) -> None:
    said = _said.setdefault(corpus.files, set())
    if message not in said:
        said.add(message)
        say(message)
