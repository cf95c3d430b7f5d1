"""From a path to a checked data set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from ..support import limits
from ..support.errors import MemeError, check_choice, first_few
from ..support.files import StrPath
from ..support.registry import Registry
from .base import DEVELOPMENT, Dataset, Task
from .claims import Claims
from .classify import Classify
from .items import Item, Vote
from .metrics import METRICS
from .options import DataOptions
from .roles import Roles
from .schema import Schema, label_key
from .tables import SUFFIXES, Table, cell_text, normalise, read_table

TASKS = Registry[Task]("task", {task.name: task for task in (Roles(), Claims(), Classify())})
KNOWN_COLUMNS = {name for task in TASKS.values() for name in task.columns}

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "dev_seen"), "val"),
    **{name: name for name in ("test", "unseen_test", "test_seen", "test_unseen", "dev_test", "dev_unseen")},
}


def find_tables(path: Path, depth: int = 1) -> list[tuple[Path, str]]:
    """Each table with the split that its name gives, or ""."""
    if path.is_file():
        return [(path, SPLITS.get(normalise(path.stem), ""))] if path.suffix.lower() in SUFFIXES else []
    if not path.is_dir():
        raise MemeError(f"{path} does not exist.")
    folder = path / "annotations" if (path / "annotations").is_dir() else path
    children = sorted(child for child in folder.iterdir() if not child.name.startswith((".", "~$")))
    tables = [table for child in children if child.suffix.lower() in SUFFIXES for table in find_tables(child, 0)]
    if named := [(file, split) for file, split in tables if split]:
        for split, count in Counter(split for _, split in named).items():
            if count > 1:
                rivals = first_few(file.name for file, name in named if name == split)
                raise MemeError(f"{folder} has several tables for the `{split}` split: {rivals}. Keep one.")
        return named
    if depth:
        nested = [table for child in children if child.is_dir() for table in find_tables(child, depth - 1) if table[1]]
        if nested:
            return nested
        if len(tables) > 1:
            names = first_few(file.name for file, _ in tables)
            raise MemeError(f"{folder} has several tables ({names}). Name one, or call them train, val and test.")
    return tables


def load_dataset(path: StrPath, options: DataOptions | None = None, schema: Schema | None = None) -> Dataset:
    """Reads `path`, with a model's labels if `schema` is given."""
    path = Path(path).expanduser().absolute()
    options = _merged(options or DataOptions(), schema)
    if not (tables := find_tables(path)):
        raise MemeError(f"{path} holds no table. Expected train, val or test files ending in {', '.join(SUFFIXES)}.")
    known = KNOWN_COLUMNS | {normalise(name) for name in astuple(options) if isinstance(name, str)}
    task = TASKS[check_choice("task", schema.task, TASKS)] if schema else None
    sources: dict[Path, list[Item]] = {}
    for file, split in tables:
        table = read_table(file, known)
        if not table.lines:
            if split in (*DEVELOPMENT, ""):
                raise MemeError(f"{file} is empty: the {split or 'only'} split has no rows. Add rows to it.")
            continue
        found = _recognise(table, options)
        if task not in (None, found):
            raise MemeError(f"{file} holds {found.name} data, but {task and task.name} data is expected here.")
        task = found
        sources[file] = _with_splits(file, list(task.read(table, split, options)), split, training=schema is None)
    if task is None:
        raise MemeError(f"{path} has no rows.")
    _check_ids(sources)
    view = schema.view if schema else None
    items = [item for source in sources.values() for item in source]
    return Dataset(task, attach_labels(task, sources, options, schema), path, items, sources).viewed(view)


def attach_labels(task: Task, sources: dict[Path, list[Item]], options: DataOptions, given: Schema | None) -> Schema:
    """Settles the classes, and gives each labelled example its votes."""
    schema = _schema(task, sources, options, given)
    votes = {label: (Vote((index,)),) for label, index in _classes(sources, schema).items()}
    for items in sources.values():
        for item in items:
            for example in item.examples:
                example.votes = votes.get(cell_text(example.label), ())
    return schema


def _merged(options: DataOptions, schema: Schema | None) -> DataOptions:
    given = {name: value for name, value in vars(options).items() if value is not None}
    return replace(schema.options, **given) if schema else options


def _recognise(table: Table, options: DataOptions) -> Task:
    for task in TASKS.values():
        if task.recognises(table, options):
            return task
    raise MemeError(
        f"{table.path} has the columns {first_few(table.columns, 12)}, but none called `text` or `image`. "
        "Name yours with --text-column, --image-column and --label-column."
    )


def _with_splits(file: Path, items: list[Item], split: str, training: bool) -> list[Item]:
    for item in items:
        labelled = all(cell_text(example.label) for example in item.examples)
        item.split = split or item.split or ("train" if labelled else "test")
        item.split = SPLITS.get(normalise(item.split), item.split)
        if training and not labelled and item.split in DEVELOPMENT:
            raise MemeError(
                f"{file}, line {item.line}: no label in the `{item.split}` split. "
                "Add one, remove the row, or name the column with --label-column."
            )
    return items


def _check_ids(sources: dict[Path, list[Item]]) -> None:
    """Refuses an id repeated in one folder's split, and tells apart equal ids from different folders."""
    several = len({file.parent for file in sources}) > 1
    for file, items in sources.items():
        folder = file.parent.parent if file.parent.name == "annotations" else file.parent
        lines: dict[tuple[str, str], int] = {}
        for item in items:
            if (first := lines.setdefault((item.split, cell_text(item.id)), item.line)) != item.line:
                raise MemeError(f"{file}, line {item.line}: the id {item.id!r} repeats line {first}. Make ids unique.")
            for example in item.examples if several else ():
                example.id = f"{folder.name}/{example.id}"


def _schema(task: Task, sources: dict[Path, list[Item]], options: DataOptions, given: Schema | None) -> Schema:
    metric = check_choice("metric", options.metric or task.metric, METRICS)
    spellings = task.labels or (given.spellings if given else _spellings(sources))
    return Schema(task.name, tuple(map(cell_text, spellings)), tuple(spellings), metric, None, options)


def _spellings(sources: dict[Path, list[Item]]) -> Sequence[Any]:
    """The commonest spelling of each training label."""
    items = [item for source in sources.values() for item in source]
    train = [item for item in items if item.split == "train"] or items
    spellings: dict[str, Any] = {}
    for label, _ in Counter(example.label for item in train for example in item.examples).most_common():
        spellings.setdefault(label_key(cell_text(label)), label)
    spellings.pop("", None)
    if len(spellings) > limits.CLASSES:
        raise MemeError(
            f"{next(iter(sources))} has {len(spellings):,} different labels, past the limit of {limits.CLASSES:,}. "
            "Check --label-column."
        )
    return [spellings[key] for key in sorted(spellings)]


def _classes(sources: dict[Path, list[Item]], schema: Schema) -> dict[str, int]:
    by_key = {label_key(label): index for index, label in enumerate(schema.labels)}
    classes: dict[str, int] = {}
    for file, items in sources.items():
        for item in items:
            for example in item.examples:
                if not (label := cell_text(example.label)) or label in classes:
                    continue
                if label_key(label) in by_key:
                    classes[label] = by_key[label_key(label)]
                elif item.split in DEVELOPMENT:
                    # Test tables are spared: they often hold a placeholder, and must not stop training.
                    raise MemeError(
                        f"{file}, line {item.line}: unknown label {label!r}. "
                        f"The labels are {first_few(schema.labels, 12)}; correct it, or add it to the training table."
                    )
    return classes
