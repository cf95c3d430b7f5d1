"""Writing a run, complete or not at all, and removing one without touching what others put there."""

import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from safetensors import numpy as safetensors

from ..support.errors import MemeError
from ..support.files import check_vacant, file_key, staged_folder, write_atomically, write_json
from .arrays import State
from .examples import HeldOut
from .manifest import Manifest
from .portable import portable
from .probabilities import held_out_bytes
from .run import BASE, FORMAT_VERSION, MANIFEST, MEMBERS, PROBABILITIES, WEIGHTS, Run, is_run

_LIBRARIES = ("numpy", "scipy", "torch", "transformers", "xgboost")
CARD = "MODEL_CARD.md"

CardWriter = Callable[[Run], str]
"""Describes a run for those who are given it, as `report.model_card` does."""


@dataclass(eq=False)
class Trained:
    """A run in memory. `inference.Model` predicts with it as it does with a saved one."""

    manifest: Manifest
    state: State
    answers: HeldOut
    members: Sequence[Run] = ()
    write_base: Callable[[Path], None] | None = None
    """Writes a fine-tuned model's configuration and tokenizer into the given folder."""

    def weights(self) -> State:
        return self.state

    def held_out(self) -> HeldOut:
        return self.answers

    def within(self) -> list[Trained | Run]:
        return [self, *(inner for member in self.members for inner in member.within())]

    def save(self, path: Path, overwrite: bool = False, card: CardWriter | None = None) -> Run:
        """With `overwrite`, an earlier run there is replaced, and other files in its folder stay."""
        check_replaceable(path, overwrite)
        libraries = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
        manifest = replace(self.manifest, members=len(self.members), versions={"meme": version("meme")} | libraries)
        with staged_folder(path) as stage:
            arrays = {name: np.array(array, order="C", copy=None) for name, array in self.state.items()}
            write_atomically(stage / WEIGHTS, safetensors.save(arrays))
            if self.write_base:
                (stage / BASE).mkdir()
                self.write_base(stage / BASE)
            _complete(stage, manifest, self.answers, self.members)
            if card:
                _add_card(Run(stage), card)
            if is_run(path):
                _carry_over(Run(path), stage)
        return Run(path)


def _complete(folder: Path, manifest: Manifest, held_out: HeldOut, members: Sequence[Run]) -> None:
    """Adds all but the weights and the base. Members are copied in, so that the folder stands alone."""
    write_atomically(folder / PROBABILITIES, held_out_bytes(held_out, manifest.schema.labels))
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    checksums = {path.relative_to(folder).as_posix(): file_key(path).hex() for path in files}
    _write_manifest(folder, replace(manifest, checksums=checksums))
    for index, member in enumerate(members):
        _copy_member(member, folder / MEMBERS / str(index))


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    write_json(folder / MANIFEST, {"format_version": FORMAT_VERSION, **portable(manifest).to_json()})


def _add_card(run: Run, card: CardWriter) -> None:
    write_atomically(run.path / CARD, card(run))
    checksums = run.manifest.checksums | {CARD: file_key(run.path / CARD).hex()}
    _write_manifest(run.path, replace(run.manifest, checksums=checksums))


def _written_by_meme(run: Run) -> list[Path]:
    """With the members' files. A card that someone has added to is theirs now."""
    own = [path for inner in run.within() for path in inner.own_files()]
    card = run.path / CARD
    if card in own and file_key(card).hex() != run.manifest.checksums[CARD]:
        own.remove(card)
    return own


def _copy_member(member: Run, folder: Path) -> None:
    """Written anew, in today's format, which holds no ids or paths."""
    member.checked(WEIGHTS)
    for path in member.own_files():
        if path not in (member.path / MANIFEST, member.path / PROBABILITIES, member.path / CARD):
            _copy(path, folder / path.relative_to(member.path))
    _complete(folder, member.manifest, member.held_out(), member.members)


def _copy(path: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(path, destination)


def _carry_over(earlier: Run, stage: Path) -> None:
    own = set(_written_by_meme(earlier))
    for path in sorted(earlier.path.rglob("*")):
        destination = stage / path.relative_to(earlier.path)
        if path.is_dir() and not any(path.iterdir()):
            destination.mkdir(parents=True, exist_ok=True)
        elif path.is_file() and path not in own:
            if destination.exists():
                raise MemeError(f"The new model needs the place of {path}, which is not as meme wrote it. Move it.")
            _copy(path, destination)


def check_replaceable(path: Path, overwrite: bool) -> None:
    check_vacant(path, overwrite)
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    try:
        Run(path).within()
    except MemeError as error:
        raise MemeError(
            f"{path} is not a model that meme can read, so --overwrite will not replace it. Choose another --out."
        ) from error


def remove_run(run: Run) -> None:
    """Files that `meme` did not write stay, with their folders."""
    own = _written_by_meme(run)
    # The manifest goes first, so that a kill leaves no run that looks complete.
    for path in sorted(own, key=lambda path: path != run.path / MANIFEST):
        path.unlink()
    folders = {parent for path in own for parent in path.parents if parent.is_relative_to(run.path)}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
