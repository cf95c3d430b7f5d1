"""Which names a summary counts as one: those spelt alike, and those that the user says are the same."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import StrPath
from ..tables.formats.read import read_table
from ..tables.writing import csv_text

_COLUMNS = ("name", "same_as")
_MOST_CANDIDATES = 3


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
    """An alias file to fill in. It keeps `aliases`, and lists the longer names that each entity might be short for."""
    longer_names: defaultdict[str, list[str]] = defaultdict(list)
    for entity, _ in entities.most_common():
        words = entity.split()
        for start in range(1, len(words)):
            longer_names[spelling_key(" ".join(words[start:]))].append(entity)

    rows: list[list[object]] = [[name, target, "", ""] for name, target in aliases.items()]
    for entity, count in entities.most_common():
        if candidates := longer_names.get(spelling_key(entity)):
            rows.append([entity, "", count, "; ".join(candidates[:_MOST_CANDIDATES])])
    return csv_text([[*_COLUMNS, "mentions", "perhaps"], *rows])
