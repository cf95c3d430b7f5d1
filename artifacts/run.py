"""The one kind of folder that holds a head, a fine-tuned model or an ensemble."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import parquet
from safetensors import numpy as safetensors

from ..support.errors import MemeError
from ..support.files import (
    StrPath,
    check_format,
    check_no_links,
    file_key,
    read_json,
    staged_folder,
    write_atomically,
    write_json,
)
from ..tasks import Schema
from ..tasks.scoring import Examples
from .arrays import State

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_WEIGHTS = "weights.safetensors"
_PROBABILITIES = "probabilities.parquet"
_MEMBERS = "members"


@dataclass
class Manifest:
    kind: str
    name: str
    config: str
    """Equal for runs that differ in their seed alone."""
    seed: int
    schema: Schema
    settings: dict[str, Any]
    encoders: list[dict[str, Any]]
    data: dict[str, Any]
    scores: dict[str, Any]
    decision: dict[str, Any]
    history: list[dict[str, float]] = field(default_factory=list)
    notes: str = ""
    members: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)


def _versions() -> dict[str, str]:
    used = [name for name in ("numpy", "torch", "transformers", "xgboost") if name in sys.modules]
    return {"meme": version("meme")} | {name: str(sys.modules[name].__version__) for name in used}


class Run:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser()
        if not is_run(self.path):
            raise MemeError(f"{self.path} is not a run: it has no {MANIFEST}.")
        check_no_links(self.path)
        stored = read_json(self.path / MANIFEST)
        check_format(self.path / MANIFEST, stored.pop("format_version", None), FORMAT_VERSION)
        try:
            self.manifest = Manifest(schema=Schema.from_json(stored.pop("schema")), **stored)
        except (KeyError, TypeError) as error:
            raise MemeError(f"{self.path / MANIFEST} is damaged ({error}). Train the run again.") from error

    @property
    def score(self) -> float:
        return self.manifest.scores["val"]["score"]

    @cached_property
    def members(self) -> list[Run]:
        return [Run(self.path / _MEMBERS / str(index)) for index in range(self.manifest.members)]

    def _checked(self, name: str) -> Path:
        path = self.path / name
        if not path.is_file() or file_key(path).hex() != self.manifest.checksums.get(name):
            raise MemeError(f"{path} is missing or damaged. Copy the run again, or train it again.")
        return path

    def weights(self) -> State:
        return safetensors.load_file(self._checked(_WEIGHTS))

    def held_out(self) -> tuple[Examples, np.ndarray]:
        """The training and validation examples, and probabilities that are NaN where the model trained on one."""
        table = parquet.ParquetFile(self._checked(_PROBABILITIES)).read()
        columns = {name: table[name].to_numpy() for name in table.column_names}
        probabilities = np.stack([columns[f"p_{label}"] for label in self.manifest.schema.labels], 1)
        return Examples(**{column.name: columns[column.name] for column in fields(Examples)}), probabilities

    def held_out_for(self, examples: Examples) -> np.ndarray:
        """The same probabilities in the order of `examples`."""
        own, probabilities = self.held_out()
        row_of = {key: row for row, key in enumerate(zip(own.split, own.id, strict=True))}
        return probabilities[[row_of[key] for key in zip(examples.split, examples.id, strict=True)]]


def is_run(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def find_runs(paths: Sequence[StrPath]) -> list[Run]:
    """Each path is a run, or a folder of runs."""
    found: dict[Path, Path] = {}
    for path in (Path(path).expanduser() for path in paths):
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


def check_comparable(runs: Sequence[Run], same_labels: bool = True) -> None:
    first = runs[0]
    for run in runs[1:]:
        ours, theirs = first.manifest.schema.labels, run.manifest.schema.labels
        if same_labels and ours != theirs:
            raise MemeError(f"{first.path} has the labels {ours}, but {run.path} has {theirs}. Use runs of one kind.")
        if first.manifest.data["hash"] != run.manifest.data["hash"]:
            raise MemeError(f"{first.path} and {run.path} were trained on different data. Use runs over the same data.")


def save_run(
    path: Path,
    manifest: Manifest,
    weights: State,
    examples: Examples,
    probabilities: np.ndarray,
    members: Sequence[Run] = (),
    extras: Callable[[Path], None] | None = None,
) -> Run:
    """Members are copied in, so that the folder stands alone."""
    columns = vars(examples) | {
        f"p_{label}": probabilities[:, index].astype(np.float32) for index, label in enumerate(manifest.schema.labels)
    }
    table = pyarrow.BufferOutputStream()
    parquet.write_table(pyarrow.table(columns), table, compression="zstd")
    with staged_folder(path) as stage:
        write_atomically(stage / _PROBABILITIES, memoryview(table.getvalue()))
        write_atomically(
            stage / _WEIGHTS, safetensors.save({n: np.array(a, order="C", copy=None) for n, a in weights.items()})
        )
        if extras:
            extras(stage)
        for index, member in enumerate(members):
            shutil.copytree(member.path, stage / _MEMBERS / str(index))
        manifest.members, manifest.versions = len(members), _versions()
        manifest.checksums = {name: file_key(stage / name).hex() for name in (_WEIGHTS, _PROBABILITIES)}
        write_json(stage / MANIFEST, {"format_version": FORMAT_VERSION, **asdict(manifest)})
    return Run(path)
