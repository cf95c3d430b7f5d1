"""Words in any script, and the languages that a user names."""

import re
import unicodedata

import langcodes
import regex

from .errors import MemeError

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


def parse_languages(names: str) -> list[langcodes.Language]:
    """Codes or English names with commas between, as in `hi,ur` or `Hindi, Urdu`."""
    return [_parse_language(name) for name in map(str.strip, re.split("[,+]", names)) if name]


def _parse_language(name: str) -> langcodes.Language:
    if langcodes.tag_is_valid(name) and langcodes.get(name).language:
        return langcodes.get(name)
    language = _find_language(name)
    # langcodes ignores what follows a name that it knows, so it would take "Hindi and Urdu" for Hindi.
    if language and (language != _find_language(name[:-1]) or _is_called(language, name)):
        return language
    raise MemeError(f"Unknown language {name!r}. Give --language a code or an English name, as in hi or Hindi.")


def _find_language(name: str) -> langcodes.Language | None:
    try:
        return langcodes.get(str(langcodes.find(name, "en")))
    except LookupError:
        return None


def _is_called(language: langcodes.Language, name: str) -> bool:
    return split_words(language.language_name()) == split_words(name.replace("_", " "))
