"""The HDF5 store of encoded images and texts."""

from .. import support  # noqa: F401
from .cache import Cache
from .maintenance import list_cache, merge_caches, verify_cache
from .store import Entries, Store, Writer

__all__ = ["Cache", "Entries", "Store", "Writer", "list_cache", "merge_caches", "verify_cache"]
