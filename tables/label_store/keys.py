"""The keys in a labels table. Each starts with a letter, so that no spreadsheet takes it for a number."""

import re
import secrets
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ...support.files import content_key

_MEME_KEY = re.compile(r"m[0-9a-f]{32}(-\d{1,9})?")
_SAMPLE_KEY = re.compile(r"(c[0-9a-f]{16})-(c[0-9a-f]{16})(?:-(\d{1,12})-(\d{1,12}))?")
_ENTRY_KEY = re.compile(r"v[0-9a-f]{16}")


def meme_key(image_hash: bytes, text: str) -> str:
    """Half of it stands for the image's bytes, and half for the text, whatever its spacing."""
    spaced_alike = " ".join(unicodedata.normalize("NFC", text).split())
    return f"m{image_hash[:8].hex()}{content_key(spaced_alike)[:8].hex()}"


def missing_image_hash(name: str) -> bytes:
    """Stands in for the hash of an image that is not there."""
    return content_key("missing", name)


def image_half(key: str) -> bytes:
    return bytes.fromhex(key[1:17])


def text_half(key: str) -> bytes:
    return bytes.fromhex(key[17:33])


def is_meme_key(text: str) -> bool:
    return bool(_MEME_KEY.fullmatch(text))


def key_of_copy(key: str, number: int) -> str:
    """Tables of format 1 can hold separate draws of identical copies. The second and later ones get a number."""
    return f"{key}-{number}" if number > 1 else key


def shared_by_copies(key: str) -> str:
    return key.partition("-")[0]


def frame_key(memes: Iterable[str]) -> str:
    """For a set of memes that a sample is drawn from, in any order."""
    return f"c{content_key(''.join(sorted(memes)))[:8].hex()}"


class SampleKey(NamedTuple):
    """What a meme was drawn from, and with how many others."""

    corpus: str
    frame: str
    """The part of the corpus that the draw was among."""
    start: int = 0
    """How many memes of the frame were out of the pool before this round."""
    drawn: int = 0
    """How many the round drew by chance from the frame. 0 if that is not known."""

    def __str__(self) -> str:
        return "-".join(map(str, self if self.drawn else self[:2]))

    @classmethod
    def parse(cls, text: str) -> SampleKey | None:
        match = _SAMPLE_KEY.fullmatch(text)
        return cls(match[1], match[2], int(match[3] or 0), int(match[4] or 0)) if match else None


def new_entry_key() -> str:
    """Random, so that entries of two histories never clash when a table is mailed to and fro."""
    return f"v{secrets.token_hex(8)}"


def is_entry_key(text: str) -> bool:
    return bool(_ENTRY_KEY.fullmatch(text))
