"""Merging spellings of one entity, for display only."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from ..tasks.base import plain

_CLEAR_LEAD = 3


def merge_aliases(names: Iterable[str]) -> dict[str, str]:
    """Each name's display form. A single word joins the full name that it ends, if one clearly leads."""
    names = list(names)
    bare = {name: plain(name).removeprefix("the ") or name for name in set(names)}
    counts = Counter(bare[name] for name in names)
    spelling: dict[str, str] = {}
    for form, _ in counts.most_common():
        spelling.setdefault(form.replace(" ", ""), form)
    endings: defaultdict[str, list[str]] = defaultdict(list)
    for form in spelling.values():
        if len(parts := form.split()) == 2:
            endings[parts[-1]].append(form)

    def display(form: str) -> str:
        form = spelling[form.replace(" ", "")]
        fuller = endings.get(form, [])
        return (
            fuller[0] if len(fuller) == 1 or (fuller and counts[fuller[0]] >= _CLEAR_LEAD * counts[fuller[1]]) else form
        )

    return {name: display(form) for name, form in bare.items()}
