"""The one kind of folder that holds a head, a fine-tuned model or an ensemble."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError
from safetensors import numpy as safetensors

from ..support.errors import MemeError
from ..support.files import StrPath, check_format, check_no_links, file_key, read_json
from ..support.settings import first_mistake
from .arrays import State
from .examples import HeldOut
from .manifest import Manifest
from .older_formats import upgraded_manifest
from .probabilities import read_held_out

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
PROBABILITIES = "probabilities.parquet"
MEMBERS = "members"
BASE = "base"
"""The folder of a fine-tuned model's configuration and tokenizer."""


class Run:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser()
        if not (self.path / MANIFEST).is_file():
            raise MemeError(f"{self.path} is not a run: it has no {MANIFEST}.")
        check_no_links(self.path)
        self.manifest = _read_manifest(self.path / MANIFEST)

    @property
    def score(self) -> float | None:
        """On the validation split if there is one, else out of fold. None if too few rows are unrelated to training."""
        return self.manifest.headline.score

    @cached_property
    def members(self) -> list[Run]:
        return [Run(self.path / MEMBERS / str(index)) for index in range(self.manifest.members)]

    def checked(self, name: str) -> Path:
        path = self.path / name
        if not path.is_file() or file_key(path).hex() != self.manifest.checksums.get(name):
            raise MemeError(f"{path} is missing or damaged. Copy the run again, or train it again.")
        return path

    def weights(self) -> State:
        return safetensors.load_file(self.checked(WEIGHTS))

    def held_out(self) -> HeldOut:
        return read_held_out(self.checked(PROBABILITIES), self.manifest)

    def own_files(self) -> list[Path]:
        """The files that `meme` wrote, without those of the members."""
        names = {MANIFEST, *self.manifest.checksums}
        unlisted_base = self.manifest.kind == "finetune" and not any(name.startswith(BASE) for name in names)
        return [
            path
            for path in sorted([*self.path.glob("*"), *self.path.glob(f"{BASE}/*")])
            if path.relative_to(self.path).as_posix() in names or (unlisted_base and path.parent != self.path)
        ]

    def within(self) -> list[Run]:
        """This run, its members and theirs."""
        return [self, *(inner for member in self.members for inner in member.within())]


def _read_manifest(path: Path) -> Manifest:
    stored = read_json(path)
    version = stored.pop("format_version", None)
    if version is None:
        raise MemeError(f"{path.parent} is not a run: meme did not write its {MANIFEST}.")
    try:
        if version in (1, 2):
            stored = upgraded_manifest(stored, version)
        else:
            check_format(path, version, FORMAT_VERSION)
        return Manifest.from_json(stored)
    except (ValidationError, LookupError, TypeError, AttributeError) as error:
        mistake = first_mistake(error) if isinstance(error, ValidationError) else repr(error)
        raise MemeError(f"{path} is damaged: {mistake}. Train the run again.") from error


def is_run(path: Path) -> bool:
    """Other programs write a `manifest.json` too."""
    return (path / MANIFEST).is_file() and any((path / name).exists() for name in (WEIGHTS, PROBABILITIES))


def find_runs(paths: Sequence[StrPath]) -> list[Run]:
    """Each path is a run, or a folder of runs."""
    found: dict[Path, Path] = {}
    for path in (Path(path).expanduser() for path in paths):
        if path.is_file():
            raise MemeError(f"{path} is a file, but a run or model is a folder. Commands take the model first.")
        inside = sorted(child for child in [*path.glob("[!.]*"), *path.glob("runs/[!.]*")] if is_run(child))
        if not is_run(path) and not inside:
            raise MemeError(f"{path} holds no run. Train one with `meme train-head DATA --out {path}`.")
        found |= {run.resolve(): run for run in ([path] if is_run(path) else inside)}
    return [Run(path) for path in found.values()]


def single_run(path: StrPath) -> Run:
    """A run, a folder that holds one run, or the folder that `meme run` wrote."""
    model = Path(path).expanduser() / "model"
    runs = find_runs([model if is_run(model) else path])
    if len(runs) > 1:
        raise MemeError(f"{path} holds {len(runs)} runs. Name one of them, or combine them with `meme ensemble`.")
    return runs[0]


def check_runs_folder(out: Path) -> None:
    if is_run(out) or out.is_file():
        raise MemeError(f"{out} is not a folder of runs. Choose another --out.")
