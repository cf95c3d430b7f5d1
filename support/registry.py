"""Tables of features, heads, encoders and tasks, to which other packages can add."""

from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pkgutil import resolve_name

from .errors import MemeError, check_choice


@dataclass(frozen=True)
class Lazy:
    """An entry that is imported when it is first used."""

    target: str
    """`package.module:name`."""


class Registry[Entry](MutableMapping[str, Entry]):
    """The built-in entries, then those of the entry point group `meme.KINDs`, such as `meme.heads`."""

    def __init__(self, kind: str, built_in: Mapping[str, Entry | Lazy]) -> None:
        self.kind = kind
        self._built_in = built_in

    @cached_property
    def _entries(self) -> dict[str, Entry | Lazy]:
        entries = dict(self._built_in)
        for point in entry_points(group=f"meme.{self.kind}s"):
            entries.setdefault(point.name, Lazy(f"{point.module}:{point.attr}"))
        return entries

    def named(self, name: str) -> Entry:
        """The entry, or an error that lists the choices."""
        return self[check_choice(self.kind, name, self)]

    def __getitem__(self, name: str) -> Entry:
        entry = self._entries[name]
        if not isinstance(entry, Lazy):
            return entry
        try:
            loaded = self._entries[name] = resolve_name(entry.target)
        except (ImportError, AttributeError) as error:
            raise MemeError(f"Cannot load the {self.kind} {name!r} from {entry.target}: {error}.") from error
        return loaded

    def __setitem__(self, name: str, entry: Entry) -> None:
        self._entries[name] = entry

    def __delitem__(self, name: str) -> None:
        del self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
