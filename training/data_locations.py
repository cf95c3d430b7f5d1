"""Where training data was read. The cache remembers it, since a model holds no path."""

from contextlib import suppress
from pathlib import Path

from ..cache import Cache
from ..cache.cache import read_record, write_record
from ..featurize import Corpus
from ..support.errors import MemeError
from ..support.files import digest
from .examples import data_record

_FOLDER = "data"


def remember_data(corpus: Corpus) -> None:
    """`corpus` is a `development` one. A read-only cache stays as it is."""
    data_hash = data_record(corpus).hash
    if last_seen(corpus.cache, data_hash) != corpus.data.path:
        with suppress(MemeError):
            write_record(_record_path(corpus.cache, data_hash), {"path": str(corpus.data.path)})


def last_seen(cache: Cache, data_hash: str) -> Path | None:
    """What is there now may be other data, so the caller must match it by content."""
    with suppress(FileNotFoundError, MemeError, KeyError):
        return Path(read_record(_record_path(cache, data_hash))["path"])
    return None


def _record_path(cache: Cache, data_hash: str) -> Path:
    return cache.child(_FOLDER) / f"{digest(data_hash)}.json"
