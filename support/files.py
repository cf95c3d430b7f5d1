"""Writes that are complete or absent, and reads that stay inside their folder."""

import hashlib
import json
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from .errors import MemeError, WriteError

KEY_BYTES = 16
PARTIAL = ".partial"
StrPath = str | os.PathLike[str]


def content_key(*parts: str | bytes) -> bytes:
    """The first 16 bytes of SHA-256 over one part, or over the keys of several."""
    if len(parts) != 1:
        return content_key(b"".join(content_key(part) for part in parts))
    part = parts[0]
    return hashlib.sha256(part.encode(errors="surrogatepass") if isinstance(part, str) else part).digest()[:KEY_BYTES]


def file_key(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:KEY_BYTES]


def digest(value: object) -> str:
    return content_key(json.dumps(value, sort_keys=True, default=str)).hex()[:20]


def _partial_name(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy_permissions(source: Path, target: Path) -> None:
    """As far as there is a `source`, and the file system and the user's rights allow. The owner can still write."""
    with suppress(OSError):
        status = source.stat()
        target.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
        if os.name == "posix":
            os.chown(target, -1, status.st_gid)


@contextmanager
def atomic_file(path: Path, before_replacing: Callable[[], None] | None = None) -> Iterator[BinaryIO]:
    """A file that is replaced keeps its permissions. `before_replacing` may raise, to leave it as it is."""
    partial = _partial_name(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            copy_permissions(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if before_replacing:
            before_replacing()
        partial.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise WriteError(
            f"Cannot write {path}: {error.strerror}. Earlier data is intact; free some space or choose another folder."
        ) from error
    finally:
        if partial.exists():
            partial.unlink()


def write_atomically(path: Path, content: bytes | memoryview | str) -> None:
    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=1))


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise MemeError(f"{path} is damaged: {error}. Restore it from a copy, or make it again.") from error
    if not isinstance(value, dict):
        raise MemeError(f"{path} is damaged: it holds no JSON object. Restore it from a copy, or make it again.")
    return value


def check_vacant(path: Path, overwrite: bool, advice: str = "Choose another --out, or pass --overwrite.") -> None:
    if not overwrite and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise MemeError(f"{path} already exists. {advice}")


def check_output_file(path: Path, overwrite: bool, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise MemeError(f"Cannot write {path}: --out must be a file that ends in {', '.join(suffixes)}.")
    check_vacant(path, overwrite)


def check_apart(out: StrPath | None, inputs: Iterable[StrPath], what: str = "is the data itself") -> None:
    """Even --overwrite lets no command replace a file that it reads, under whatever name."""
    if out is None or not (written := Path(out).expanduser()).exists():
        return
    paths = (Path(path).expanduser() for path in inputs)
    if any(path.exists() and path.samefile(written) for path in paths):
        raise MemeError(f"{out} {what}. Choose another file to write.")


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """A hidden folder that takes the place of `path` if the block ends well."""
    stage, retired = _partial_name(path), _partial_name(path)
    stage.mkdir(parents=True)
    try:
        yield stage
        if path.exists():
            path.rename(retired)
        stage.rename(path)
        _sync_folder(path.parent)
    finally:
        if retired.exists() and not path.exists():
            retired.rename(path)
        shutil.rmtree(stage, ignore_errors=True)
        shutil.rmtree(retired, ignore_errors=True)


def check_no_links(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_symlink():
            raise MemeError(f"{path} is a link, which could lead outside {folder}. Replace it with the file itself.")


def check_format(path: Path, found: object, supported: int) -> None:
    if found != supported:
        raise NewerFormatError(f"{path} has format version {found}; this meme reads version {supported}. Upgrade meme.")


class NewerFormatError(MemeError):
    """Never treated as damage, since a repair would destroy what a later release wrote."""
