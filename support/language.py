"""Words in any script."""

import re
import unicodedata

import regex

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


def split_words(text: str) -> list[str]:
    """Lower-case words. Each emoji is a word, and so is each character of a script that is written without spaces.

    Text that looks the same gives the same words, however a keyboard composed its accents.
    """
    if text.isascii():
        return _ASCII_WORD.findall(text.casefold())
    plain = unicodedata.normalize("NFKC", text).casefold().replace(_DRAW_AS_EMOJI, "")
    return _WORD.findall(plain)
