"""How much of some texts is not in English, and what it is in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import langcodes
import regex

_ENGLISH = "en"
_ENGLISH_WORD = re.compile(
    """
    about|after|again|all|and|any|are|back|be|because|been|before|being|but|by|can|could|day|did|does|doing|down|during
    |even|ever|every|first|from|get|gets|getting|going|good|got|has|have|his|home|how|if|into|it|its|just|know|like|look
    |make|more|much|my|need|never|new|not|now|off|one|only|other|our|out|over|people|really|right|said|say|says|see|she
    |should|some|still|stop|take|than|that|the|their|them|then|there|these|they|things|think|this|those|time|to|too|up
    |us|very|want|were|what|when|where|which|while|who|why|will|with|without|work|world|would|you|your
    """,
    re.VERBOSE,
)
"""Common words, less those that are as common in a neighbouring language, such as "is", "of" and "was"."""
_ENGLISH_WORD_SHARE = 0.1
"""A text with this share of them is English. CLD3 alone takes many captions for something else."""

_TAG_OR_ADDRESS = re.compile(r"[#@]\w+|\b\w+\.(?:com|net|org)\S*")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[\p{L}--\p{Latin}]", regex.VERSION1)
_MOST_CHARACTERS = 1000
_FEWEST_WORDS = 5
_SURE_PROBABILITY = 0.99


class OtherLanguages(NamedTuple):
    share: float
    """Of the texts that are long enough to tell, those that are not in English."""
    names: list[str]
    """The main languages among them, as far as that is sure. The commonest is first."""


class _Detection(NamedTuple):
    language: str
    is_sure: bool
    in_other_script: bool = False


def other_languages(texts: Iterable[str]) -> OtherLanguages:
    """Lists of names and misread letters get doubtful guesses, so those count only where other texts bear them out."""
    guesses = [guess for guess in map(_guess, texts) if guess]
    foreign = [guess for guess in guesses if guess.in_other_script or guess.language != _ENGLISH]
    sure = Counter(guess.language for guess in foreign if guess.is_sure)
    present = [language for language, count in sure.most_common() if count >= max(2, len(guesses) / 200)]
    is_mostly_foreign = len(foreign) > max(2, len(guesses) / 2)
    if not is_mostly_foreign:
        foreign = [guess for guess in foreign if guess.is_sure or guess.in_other_script or guess.language in present]
    main = [language for language in present if sure[language] >= len(foreign) / 10]
    names = dict.fromkeys(langcodes.get(language).language_name() for language in main)
    return OtherLanguages(len(foreign) / max(1, len(guesses)), list(names))


def _guess(text: str) -> _Detection | None:
    """None for a text that is too short to tell."""
    plain = unicodedata.normalize("NFKC", text)[:_MOST_CHARACTERS].lower()
    # Each word once, since a repeated name or watermark would outweigh the rest.
    words = list(dict.fromkeys(_WORD.findall(_TAG_OR_ADDRESS.sub("", plain))))
    joined = " ".join(words)
    in_other_script = not joined.isascii() and len(_OTHER_LETTER.findall(joined)) > len(_LATIN_LETTER.findall(joined))
    if not in_other_script:
        english_words = sum(1 for word in words if _ENGLISH_WORD.fullmatch(word))
        if english_words and english_words >= _ENGLISH_WORD_SHARE * len(words):
            return _Detection(_ENGLISH, is_sure=True)
        if sum(len(word) > 1 for word in words) < _FEWEST_WORDS:
            return None
    found = _detector().FindLanguage(joined)
    return _Detection(found.language, found.probability >= _SURE_PROBABILITY, in_other_script)


@cache
def _detector() -> Any:
    import gcld3

    return gcld3.NNetLanguageIdentifier(min_num_bytes=0, max_num_bytes=_MOST_CHARACTERS)
