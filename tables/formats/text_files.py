"""A table file's text, within the limits."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...support import limits
from ...support.errors import MemeError

_CHARACTERS_AT_ONCE = 2**20


def read_text(path: Path, encoding: str | None = None) -> str:
    """`encoding` is for text that is not Unicode. One command may read tables of both kinds."""
    content = _unpacked(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    if encoding and not content.isascii():
        with suppress(UnicodeDecodeError):
            return content.decode(json.detect_encoding(content)).removeprefix("\ufeff")
    try:
        return content.decode(encoding or json.detect_encoding(content)).removeprefix("\ufeff")
    except LookupError as error:
        raise MemeError(f"Unknown --encoding {encoding!r}. Try utf-8, cp1252, gbk or shift-jis.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise MemeError(
            f"{path}, line {line}: not {encoding or 'UTF-8'} text. Save the file as UTF-8 (in Excel: CSV UTF-8), "
            "or name its encoding, as in --encoding cp1252 or --encoding gbk."
        ) from error


def split_lines(text: str, newline: str | None = None) -> Iterator[str]:
    """As `io.StringIO` gives them. It takes four bytes a character, so it gets a part at a time."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _CHARACTERS_AT_ONCE) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline)
        start = end


def check_first_line(path: Path) -> None:
    """Refuses a file without line breaks before it is read whole. A character takes at most four bytes."""
    most = 4 * limits.LINE_CHARACTERS
    if path.stat().st_size <= most:
        return
    with path.open("rb") as file:
        start = file.read(most + 1)
    if b"\n" not in start and b"\r" not in start:
        raise too_long(path, 1)


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            # Seeking unpacks without keeping anything, so a refusal costs no memory.
            if file.seek(limits.UNPACKED_BYTES + 1) > limits.UNPACKED_BYTES:
                raise too_large(path)
            file.seek(0)
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MemeError(f"{path} is not a readable gzip file ({error}). Download or pack it again.") from error


def too_large(path: Path) -> MemeError:
    return MemeError(f"{path} unpacks past the limit of {limits.UNPACKED_BYTES >> 30} GiB. Save it as plain CSV.")


def too_long(source: object, line: int) -> MemeError:
    return MemeError(f"{source}, line {line}: longer than the limit of {limits.LINE_CHARACTERS >> 20} MiB.")


def check_line_lengths(path: Path, text: str) -> None:
    start = 0
    while len(text) - start > limits.LINE_CHARACTERS:
        end = start + limits.LINE_CHARACTERS + 1
        last_break = max(text.rfind("\n", start, end), text.rfind("\r", start, end))
        if last_break < 0:
            raise too_long(path, text.count("\n", 0, start) + 1)
        start = last_break + 1
