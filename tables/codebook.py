"""The codebook: a study's question and classes, in a TOML file beside its data."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..support import limits
from ..support.errors import MemeError, first_few
from ..support.files import StrPath, write_atomically
from .options import DataOptions
from .table import cell_list, label_key

_KINDS = {"question": (str, "text in quotes"), "several": (bool, "true or false")}
_TABLES = ("classes", "renamed")


@dataclass(frozen=True)
class Codebook:
    path: Path
    classes: Mapping[str, str] = field(default_factory=dict)
    """Each class's definition, in the order of the page's keys."""
    several: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)
    """From a former name to its class, for the labels in tables that `meme` does not write."""
    question: str = ""

    def __post_init__(self) -> None:
        if len(self.classes) > limits.CLASSES:
            raise MemeError(f"{self.path} would have more classes than the limit of {limits.CLASSES:,}.")
        first_with: dict[str, str] = {}
        for name in self.classes:
            if not label_key(name) or cell_list(name) is not None:
                raise MemeError(f"{self.path}: a class cannot be called {name!r}, which reads as blank or as a list.")
            if first_with.setdefault(label_key(name), name) != name:
                raise MemeError(f"{self.path}: {first_with[label_key(name)]!r} and {name!r} are one class. Drop one.")
        for former, name in self.renamed.items():
            if label_key(name) not in first_with:
                raise MemeError(f"{self.path}: {former!r} is renamed to {name!r}, which is not under [classes].")

    @cached_property
    def _by_key(self) -> dict[str, str]:
        classes = {label_key(name): name for name in self.classes}
        return {label_key(former): classes[label_key(name)] for former, name in self.renamed.items()} | classes

    def class_of(self, label: str) -> str | None:
        return self._by_key.get(label_key(label))

    def is_about(self, labels: Iterable[str]) -> bool:
        """False if the labels are all of other classes, and so answer another question."""
        known = [self.class_of(label) is not None for label in labels]
        return any(known) or not known

    def several_given(self, options: DataOptions) -> bool:
        if options.multi_label not in (None, self.several):
            option = "--multi-label" if options.multi_label else "--single-label"
            raise MemeError(f"{option} contradicts `several` in {self.path}. Drop it, or change that file.")
        return self.several

    def unknown(self, label: str) -> str:
        """What to tell a user whose table has this label."""
        several = ' Several labels are written ["one", "another"].' if self.several else ""
        return (
            f"{label!r} is not a class of {self.path.name}, which has {first_few(self.classes, 12)}.{several} "
            "Correct the label, or add it there under [classes] or [renamed]."
        )

    def revised(self, names: Sequence[str], several: bool, renamed: Mapping[str, str]) -> Codebook:
        """With these classes. `renamed` leads from classes that go to those that take their labels."""
        kept = {label_key(name): name for name in names}
        taken_back = {(label_key(name), label_key(former)) for former, name in renamed.items()}
        added = kept.keys() - set(map(label_key, self.classes))
        for former, name in self.renamed.items():
            if label_key(former) in added and (label_key(former), label_key(name)) not in taken_back:
                raise MemeError(
                    f"{former!r} is a former name of {name!r}, and other tables may still use it so. Choose another "
                    f"name, or delete its line under [renamed] in {self.path.name}."
                )
        successors = {label_key(former): name for former, name in renamed.items()} | kept
        formerly = {former: successors.get(label_key(name)) for former, name in self.renamed.items()} | dict(renamed)
        definitions = dict.fromkeys(names, "")
        for former in sorted(self.classes, key=lambda name: label_key(name) not in kept):
            if (name := successors.get(label_key(former))) in definitions:
                definitions[name] = definitions[name] or self.classes[former]
        aliases = {former: name for former, name in formerly.items() if name and label_key(former) not in kept}
        return replace(self, classes=definitions, several=several, renamed=aliases)

    def save(self) -> None:
        """The question and the user's comments stay."""
        document = _document(self.path) if self.path.exists() else tomlkit.parse('question = ""\n')
        document["several"] = self.several
        for name, wanted in zip(_TABLES, (self.classes, self.renamed), strict=True):
            earlier = document.get(name, {})
            if list(earlier.items()) == list(wanted.items()):
                continue
            table = tomlkit.table()
            for key, text in wanted.items():
                table[key] = earlier[key] if earlier.get(key) == text else text
            document[name] = table
        write_atomically(self.path.resolve(), tomlkit.dumps(document))


def codebook_path(data: StrPath) -> Path:
    """`memes.codebook.toml` for the folder `memes`, and for the tables `memes.csv` and `memes.labels.csv`."""
    path = Path(os.path.abspath(Path(data).expanduser()))
    name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem.removesuffix(".labels")
    return path.parent / f"{name}.codebook.toml"


def find_codebook(data: StrPath) -> Codebook | None:
    """The codebook of a folder or table, if it has one."""
    path = codebook_path(data)
    return read_codebook(path) if path.is_file() else None


def read_codebook(path: Path) -> Codebook:
    if not path.is_file():
        raise MemeError(f"There is no codebook at {path}.")
    settings = {key.casefold(): value for key, value in _document(path).unwrap().items()}
    for key, value in settings.items():
        if key in _TABLES:
            if not isinstance(value, dict) or not all(isinstance(text, str) for text in value.values()):
                raise MemeError(f'{path}: under [{key}], each line must read like: harmful = "some text".')
        elif key not in _KINDS:
            raise MemeError(f"{path} has the unknown key `{key}`. It may have {', '.join([*_KINDS, *_TABLES])}.")
        elif not isinstance(value, _KINDS[key][0]):
            raise MemeError(f"{path}: `{key}` must be {_KINDS[key][1]}.")
    if not settings.get("classes"):
        raise MemeError(f'{path} has no class. Under [classes], write a line for each: harmful = "its definition".')
    classes = {name.strip(): definition for name, definition in settings["classes"].items()}
    several, renamed = settings.get("several", False), settings.get("renamed", {})
    return Codebook(path, classes, several, renamed, settings.get("question", ""))


def _document(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    except (TOMLKitError, UnicodeDecodeError) as error:
        raise MemeError(f"{path} is not valid TOML in UTF-8: {error}. Put quotes around names with spaces.") from error
