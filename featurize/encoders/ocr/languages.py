"""The checkpoints of the `ocr` encoder, and which of them reads a language."""

import re

from ....support.errors import MemeError
from ....support.language import parse_languages
from ...catalog import ENCODERS, EncoderSpec

UNREAD = "\N{REPLACEMENT CHARACTER}"
"""Ends a stored text whose image has lettering that mostly could not be read."""

_RAPIDOCR_SCRIPTS = ("Latn", "Hans", "Hant", "Jpan")


def ocr_checkpoint(language: str | None) -> str:
    """RapidOCR alone where it knows the script, else with Tesseract, as in `tesseract-hin-rus:rapidocr`."""
    named = parse_languages(language) if language else []
    codes = {each.to_alpha3() for each in named if each.maximize().script not in _RAPIDOCR_SCRIPTS}
    if not codes:
        return ENCODERS["ocr"].checkpoint
    return f"tesseract-{'-'.join(sorted(codes))}:rapidocr"


def with_language(spec: EncoderSpec, language: str | None) -> EncoderSpec:
    """A bare `ocr` with the checkpoint for the language. Any other encoder stays as it is."""
    return EncoderSpec("ocr", ocr_checkpoint(language)) if spec == EncoderSpec("ocr") else spec


def tesseract_languages(checkpoint: str) -> list[str]:
    """Tesseract's codes for the languages that it reads under this checkpoint."""
    if checkpoint == ENCODERS["ocr"].checkpoint:
        return []
    if match := re.fullmatch(r"tesseract-([\w-]+):rapidocr", checkpoint):
        return match[1].split("-")
    raise MemeError(f"The ocr encoder has no checkpoint {checkpoint!r}. Name none, and choose it with --language.")
