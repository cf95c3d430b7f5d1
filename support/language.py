"""Words in any script, the language of a text, and the languages that a user names."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import langcodes
import pycld2
import regex

from .errors import MemeError

ENGLISH = "English"

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_EMOJI = r"[[\p{Extended_Pictographic}\p{Regional_Indicator}]--[©®]]"
_WORD = regex.compile(
    rf"""
    (?=[{_EMOJI}[{_UNSPACED}&&\w]]) \X                # One character, with the signs that belong to it.
    | [\p{{L}}\p{{N}}_] [\w--{_UNSPACED}--{_EMOJI}]*  # Unlike that of `re`, this \w takes vowel signs.
    """,
    regex.VERSION1 | regex.VERBOSE,
)
_ASCII_WORD = re.compile(r"\w+")
_DRAW_AS_EMOJI = "\N{VARIATION SELECTOR-16}"
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[\p{L}--\p{Latin}]", regex.VERSION1)
_MOST_CHARACTERS = 1000
_USUAL_NAMES = {"zh-Hant": "Chinese", "sco": ENGLISH}
"""What CLD2 takes for Scots is nearly always English as memes spell it."""


def split_words(text: str) -> list[str]:
    """Lower-case words. Each emoji is a word, and so is each character of a script that is written without spaces.

    Text that looks the same gives the same words, however a keyboard composed its accents.
    """
    if text.isascii():
        return _ASCII_WORD.findall(text.casefold())
    plain = unicodedata.normalize("NFKC", text).casefold().replace(_DRAW_AS_EMOJI, "")
    return _WORD.findall(plain)


def language_of(text: str) -> str | None:
    """The language's English name, or None for a text that is too short to tell."""
    # Only words, since CLD2 refuses control characters.
    words = " ".join(regex.findall(r"\w+", unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS])))
    in_other_script = len(_OTHER_LETTER.findall(words)) > len(_LATIN_LETTER.findall(words))
    is_reliable, _, ranking = pycld2.detect(words, isPlainText=True, bestEffort=in_other_script)
    name, code = ranking[0][:2]
    if not is_reliable or code == "un":
        return "another script" if in_other_script else None
    return _USUAL_NAMES.get(code, name.replace("_", " ").title())


def count_languages(texts: Iterable[str]) -> Counter[str]:
    """How many of the texts are in each language. Those too short to tell are left out."""
    return Counter(filter(None, map(language_of, texts)))


def parse_languages(names: str) -> list[langcodes.Language]:
    """Codes or English names with commas between, as in `hi,ur` or `Hindi, Urdu`."""
    code_of = {name.casefold(): code for name, code in pycld2.LANGUAGES}
    languages = []
    for name in filter(None, map(str.strip, re.split("[,+]", names))):
        code = code_of.get(name.casefold(), name)
        if not langcodes.tag_is_valid(code) or not langcodes.get(code).language:
            raise MemeError(f"Unknown language {name!r}. Give --language a code or an English name, as in hi or Hindi.")
        languages.append(langcodes.get(code))
    return languages
