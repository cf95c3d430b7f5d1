"""The files of `--answers` and `--vectors`: what each is called, and which of them belong together."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from ..support.console import say
from ..support.errors import MemeError, first_few
from ..support.files import StrPath
from ..tables.formats.read import read_table, table_stem
from ..tasks import Dataset
from .answer_tables import KNOWN_HEADINGS
from .answers import AnswerFile, AnswerSource, read_answers
from .image_names import FileHashes
from .matched import MatchedFile
from .matching import NAMING_HEADINGS
from .records import KINDS, Kind, OutsideRecord, by_trained_name
from .vector_files import read_vectors
from .vectors import VectorSource

Files = StrPath | Sequence[StrPath] | None
"""Each is FILE or NAME=FILE."""
_MOST_OVERLAP = 0.1
"""Files that share fewer of their memes are parts of one set, such as one for each split."""


class NamedFile(NamedTuple):
    name: str
    """Empty unless the user gave one."""
    path: Path


def named_files(files: Files) -> list[NamedFile]:
    given = [files] if isinstance(files, str | PathLike) else files or ()
    return list(dict.fromkeys(_named_file(str(file)) for file in given))


def _named_file(written: str) -> NamedFile:
    named = None if Path(written).expanduser().exists() else re.fullmatch(r"([^=]+)=(.+)", written)
    path = Path(named[2] if named else written).expanduser().absolute()
    if not path.is_file():
        raise MemeError(f"{path} {'is no file' if path.exists() else 'does not exist'}.")
    return NamedFile(named[1].strip() if named else "", path)


@dataclass(frozen=True, eq=False)
class Outside:
    """Each kind by name, in the order of the names."""

    answers: Mapping[str, AnswerSource] = field(default_factory=dict)
    vectors: Mapping[str, VectorSource] = field(default_factory=dict)

    @classmethod
    def read(
        cls,
        answers: Sequence[NamedFile],
        vectors: Sequence[NamedFile],
        data: Dataset,
        file_hashes: FileHashes,
        encoding: str | None,
    ) -> Outside:
        """`data` is whole, and its items get their `position` here."""
        for position, item in enumerate(data.items):
            item.position = position
        tables = (read_table(path, {*NAMING_HEADINGS, *KNOWN_HEADINGS}, encoding) for _, path in answers)
        answer_files = [read_answers(table, data, file_hashes) for table in tables]
        vector_files = [read_vectors(path, data, file_hashes, encoding) for _, path in vectors]
        answer_sets = _sets("answers", answers, answer_files)
        for files in answer_sets.values():
            _check_one_codebook(files)
        return cls(
            {name: AnswerSource(files) for name, files in answer_sets.items()},
            {name: VectorSource(files) for name, files in _sets("vectors", vectors, vector_files).items()},
        )

    @property
    def kinds(self) -> list[Kind]:
        """Those that were given."""
        return [kind for kind in KINDS if self.of_kind(kind)]

    def of_kind(self, kind: Kind) -> Mapping[str, AnswerSource | VectorSource]:
        return self.answers if kind == "answers" else self.vectors

    def say_coverage(self, data: Dataset) -> None:
        for kind in KINDS:
            for name, source in self.of_kind(kind).items():
                files = (f"  {file.path.name}: {file.columns}" for file in source.files)
                say("\n".join([f"The {kind} “{name}”: {source.coverage(data)}.", *files]))

    def check_present(self, data: Dataset) -> None:
        """A file that has nothing for any of these examples was most likely made for others."""
        for kind in KINDS:
            for name, source in self.of_kind(kind).items():
                if len(data.items) > 1 and not source.present(data).any():
                    raise MemeError(
                        f"The {kind} “{name}” have nothing for the {'+'.join(data.split_names)} split of {data.path}: "
                        f"{source.coverage(data)}."
                    )

    def as_trained(self, records: Sequence[OutsideRecord]) -> Outside:
        """Under the names that a model knows them by."""
        answers = by_trained_name("answers", self.answers, records)
        return Outside(answers, by_trained_name("vectors", self.vectors, records))


def _sets[File: MatchedFile](kind: Kind, given: Sequence[NamedFile], files: Sequence[File]) -> dict[str, list[File]]:
    """Files of one name are one set. So are those without a name that are about different memes."""
    sets: dict[str, list[File]] = {}
    unnamed: list[str] = []
    for (name, path), file in zip(given, files, strict=True):
        name = name or file.model or next((other for other in unnamed if _are_apart(file, sets[other])), "")
        if not name:
            name = table_stem(path)
            if name in sets:
                raise MemeError(
                    f"{sets[name][0].path} and {path} are both called “{name}”. Name each, as in --{kind} NAME=FILE."
                )
            unnamed.append(name)
        sets.setdefault(name, []).append(file)
    return dict(sorted(sets.items()))


def _check_one_codebook(files: Sequence[AnswerFile]) -> None:
    if len(versions := sorted({version for file in files for version in file.codebook_versions})) > 1:
        raise MemeError(
            f"The answers in {first_few(file.path.name for file in files)} are to different codebooks "
            f"({first_few(versions)}). Give one's alone, or each as a file with a name of its own: --answers NAME=FILE."
        )


def _are_apart(file: MatchedFile, others: Sequence[MatchedFile]) -> bool:
    ours, theirs = file.items, {item for other in others for item in other.items}
    return len(ours & theirs) <= _MOST_OVERLAP * min(len(ours), len(theirs))
