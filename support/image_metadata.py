"""Cutting the metadata out of an image file whose decoder stumbles on it."""

import struct

DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, IndexError, RuntimeError, struct.error)
"""What Pillow and its plug-ins raise for a damaged file."""

_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_JPEG_START = b"\xff\xd8"
_JPEG_SCAN = 0xDA
_JPEG_METADATA = {*range(0xE0, 0xEE), 0xEF, 0xFE}
"""Comments and application segments, except Adobe's, which says how colours are stored."""


def without_metadata(content: bytes) -> bytes:
    """Formats other than PNG and JPEG come back as they are."""
    if content.startswith(_PNG_START):
        return _bare_png(content)
    return _bare_jpeg(content) if content.startswith(_JPEG_START) else content


def _bare_png(content: bytes) -> bytes:
    """A chunk is a length, a type, that many bytes and a checksum."""
    kept, start = [_PNG_START], len(_PNG_START)
    while start < len(content):
        end = start + 12 + int.from_bytes(content[start : start + 4])
        kind = content[start + 4 : start + 8]
        if kind in _PNG_PICTURE:
            kept.append(content[start:end])
        if kind == b"IEND" or not kind.isalpha():
            break
        start = end
    return b"".join(kept)


def _bare_jpeg(content: bytes) -> bytes:
    """Up to the scan, a segment is 0xFF, a marker, and a length that counts itself."""
    kept, start = [_JPEG_START], len(_JPEG_START)
    while start + 4 <= len(content) and content[start] == 0xFF and content[start + 1] != _JPEG_SCAN:
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if content[start + 1] not in _JPEG_METADATA:
            kept.append(content[start:end])
        start = end
    return b"".join([*kept, content[start:]])
