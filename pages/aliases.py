"""Which names a summary counts as one: those spelt alike, and those that the user says are the same."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import StrPath
from ..tables.formats.read import read_table
from ..tables.writing import csv_text

_COLUMNS = ("name", "same_as")
_MOST_CANDIDATES = 3
_MISSPELT_LENGTHS = range(6, 60)
"""Shorter names that differ in one letter, as Iran and Iraq do, are mostly different things."""


def spelling_key(name: str) -> str:
    """Equal for names that differ only in case, spacing and punctuation. Symbols count: C++ is not C."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    kept = [letter for letter in folded if not letter.isspace() and not unicodedata.category(letter).startswith("P")]
    return "".join(kept) or folded.strip()


def read_aliases(path: StrPath) -> dict[str, str]:
    """From a name to the name that it counts as. Rows with a blank `same_as` say nothing."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise MemeError(f"The alias file {path} does not exist.")
    table = read_table(path, _COLUMNS)
    if not set(_COLUMNS) <= set(table.columns):
        raise MemeError(f"{path} needs the columns `name` and `same_as`. It has: {first_few(table.columns, 12)}.")

    target_of: dict[str, str] = {}
    names = []
    for row in table:
        name, target = row.text("name"), row.text("same_as")
        if not target:
            continue
        if not name:
            raise row.error(f"no name stands beside {target!r}")
        earlier = target_of.setdefault(spelling_key(name), target)
        if spelling_key(earlier) != spelling_key(target):
            raise row.error(f"{name!r} is the same as both {earlier!r} and {target!r}. Keep one")
        names.append(name)
    return {name: _end_of_chain(name, target_of, path) for name in names}


def _end_of_chain(name: str, target_of: Mapping[str, str], path: Path) -> str:
    chain = [name]
    while (key := spelling_key(chain[-1])) in target_of:
        target = target_of[key]
        if spelling_key(target) == key:
            return target
        if spelling_key(target) in map(spelling_key, chain):
            raise MemeError(
                f"{path}: the aliases {first_few(chain)} go in a circle. Remove the row of the one to show."
            )
        chain.append(target)
    return chain[-1]


def counted_as(names: Iterable[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """For each name, its alias if the user gave one, else its commonest spelling."""
    counts = Counter(names)
    shown = {spelling_key(target): target for target in aliases.values()}
    shown |= {spelling_key(name): shown[spelling_key(target)] for name, target in aliases.items()}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        shown.setdefault(spelling_key(name), name)

    present = set(map(spelling_key, counts))
    if unused := [name for name in aliases if spelling_key(name) not in present]:
        say(f"Aliases not used, as no meme has the name: {first_few(unused)}")
    return {name: " ".join(shown[spelling_key(name)].split()) for name in counts}


def alias_table(entities: Counter[str], aliases: Mapping[str, str]) -> str:
    """An alias file to fill in. It keeps `aliases`, and lists the commoner names that each entity might stand for."""
    # Of two that are as common, the longer says more.
    order = sorted(entities, key=lambda entity: (-entities[entity], -len(entity), entity))
    place_of = {spelling_key(entity): place for place, entity in enumerate(order)}
    alike: defaultdict[int, set[int]] = defaultdict(set)
    for one, other in (*_slips(place_of), *_short_forms(order, place_of)):
        alike[max(one, other)].add(min(one, other))

    rows: list[list[object]] = [[name, target, "", ""] for name, target in aliases.items()]
    for place in sorted(alike):
        candidates = [order[other] for other in sorted(alike[place])[:_MOST_CANDIDATES]]
        rows.append([order[place], "", entities[order[place]], "; ".join(candidates)])
    return csv_text([[*_COLUMNS, "mentions", "perhaps"], *rows])


def _short_forms(names: Sequence[str], place_of: Mapping[str, int]) -> Iterator[tuple[int, int]]:
    """The places of each two names of which one is the other's last words."""
    for place, name in enumerate(names):
        words = name.split()
        endings = (place_of.get(spelling_key(" ".join(words[start:]))) for start in range(1, len(words)))
        yield from ((place, other) for other in endings if other is not None and other != place)


def _slips(place_of: Mapping[str, int]) -> Iterator[tuple[int, int]]:
    """The places of each two names that become one if a letter is dropped from either or both."""
    first_with: dict[str, int] = {}
    for key, place in place_of.items():
        if len(key) in _MISSPELT_LENGTHS:
            for form in {key, *(key[:cut] + key[cut + 1 :] for cut, letter in enumerate(key) if letter.isalpha())}:
                if first_with.setdefault(form, place) != place:
                    yield first_with[form], place
