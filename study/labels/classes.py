"""Setting a study's classes on the page: naming, renaming and merging them, with the labels that they have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...support.errors import MemeError, first_few
from ...support.files import read_json
from ...tables.codebook import Codebook, codebook_path
from ...tables.label_cells import CellReader
from ...tables.label_store.cells import label_cell, name_key
from ...tables.label_store.rows import RENAME
from ...tables.label_store.store import LabelStore
from ...tables.table import cell_text
from ...tasks import DataOptions
from ..statistics.draws import Coding
from .coding import Gathered
from .rounds import label_counts


def classes_of_format_1(table: Path) -> Codebook | None:
    """A labels table of format 1 has its classes in a hidden file beside it."""
    path = table.with_name(f".{table.name}.json")
    if not (table.exists() and path.exists()) or codebook_path(table).exists():
        return None
    setup = read_json(path)
    names = {name_key(name): name for name in map(cell_text, setup.get("classes", ()))}
    return Codebook(codebook_path(table), dict.fromkeys(names.values(), ""), bool(setup.get("multi_label")))


def set_classes(
    store: LabelStore,
    found: Gathered,
    options: DataOptions,
    ids: Sequence[object],
    names: Sequence[str],
    several: bool,
    renamed: Mapping[str, str],
) -> None:
    """No label is dropped: a class that has any can only go to another."""
    if len(set(map(name_key, names))) < (1 if several else 2):
        raise MemeError("Name at least two different classes, one on each line.")
    path = codebook_path(store.path)
    earlier = replace(found.codebook, path=path) if found.codebook else Codebook(path)
    codebook = earlier.revised([" ".join(name.split()) for name in names], several, renamed)
    codebook.several_given(options)
    coding = found.coding
    given = [name for name, count in label_counts(coding).items() if count]
    # With none of the classes that the data's own labels have, this is another question, and they are set aside.
    if any("label" in entry.cells for entry in store.current()) or codebook.is_about(given):
        if dropped := [name for name in given if not codebook.class_of(name)]:
            raise MemeError(
                f"Some memes are labelled {first_few(dropped)}. Keep each, or choose the class that it becomes."
            )
        if not several and (rows := _not_single(coding, codebook)):
            memes = first_few(ids[row] for row in rows)
            raise MemeError(f"Several classes, or none, are given to {memes}. Give each just one first.")
    # The codebook comes first: it knows the former names, so a kill in between loses nothing.
    codebook.save()
    if store.rows.current:
        _respell(store, CellReader(options, codebook=codebook), several)


def _not_single(coding: Coding, codebook: Codebook) -> list[int]:
    """The rows that some coder would not have given exactly one of the codebook's classes."""
    successors = [codebook.class_of(name) for name in coding.classes]

    def is_single(ballot: tuple[int, ...]) -> bool:
        return len({successors[label] for label in ballot}) == 1

    return [row for row, ballots in coding.votes.items() if not all(map(is_single, ballots.values()))]


def _respell(store: LabelStore, reader: CellReader, several: bool) -> None:
    """So that the table reads right by itself."""
    with store.adding() as rows:
        for entry in list(rows.current.values()):
            names = reader.read(entry.cells.get("label"))
            if names is None or not (several or len(names) == 1):
                continue
            if (label := label_cell(list(map(cell_text, names)), several)) != entry.cells["label"]:
                rows.change(RENAME, entry, {"label": label})
