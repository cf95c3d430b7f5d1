"""The folder that `meme run` writes: what may be resumed, what may be replaced, and what is left alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..artifacts.run import Run, is_run
from ..artifacts.saving import check_replaceable, remove_run
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import PARTIAL, read_json, write_json

_RECIPE = "recipe.json"
_EARLIER_RUNS = "earlier-runs"


class RunFolder:
    def __init__(self, path: Path, overwrite: bool) -> None:
        """Refuses at once a folder that the command could not finish in."""
        self.path, self.overwrite = path, overwrite
        self.model, self.runs, self.report = path / "model", path / "runs", path / "report.html"
        if path.is_file():
            raise MemeError(f"{path} is a file. --out must be a folder.")
        self._earlier = read_json(path / _RECIPE) if (path / _RECIPE).is_file() else None
        if self._earlier is not None and not {"preset", "recipe"} <= self._earlier.keys():
            raise MemeError(f"meme did not write {path / _RECIPE}, and would replace it. Choose another --out.")
        if self._earlier is None and not overwrite and any(file.suffix != PARTIAL for file in path.glob("*")):
            raise self.occupied("other files")
        check_replaceable(self.model, overwrite=True)

    def occupied(self, content: str) -> MemeError:
        advice = "Choose another --out, or pass --overwrite to replace the model in it."
        return MemeError(f"{self.path} already holds {content}. {advice}")

    def check_same(self, described: dict[str, Any], otherwise: str) -> None:
        """Without --overwrite, only the very same command may go on here."""
        earlier = {} if self.overwrite else self._earlier
        if earlier and any(earlier.get(key) != value for key, value in described.items()):
            raise self.occupied(otherwise)

    def claim(self, described: dict[str, Any]) -> None:
        """A folder that is being overwritten keeps its description until its model is the new one."""
        if self._earlier is None:
            write_json(self.path / _RECIPE, described)

    def finish(self, described: dict[str, Any], current: Sequence[Run]) -> None:
        """Leaves only runs over the current data, so that the folder can be reported on and ensembled."""
        names = sorted({run.path.name for run in current})
        if self.overwrite:
            self._clear_earlier(names, current[0].manifest.data.hash)
        write_json(self.path / _RECIPE, described | {"runs": names})

    def _clear_earlier(self, current_names: Sequence[str], data_hash: str) -> None:
        replaced = set((self._earlier or {}).get("runs", ())) - set(current_names)
        for path in filter(is_run, sorted(self.runs.glob("[!.]*"))):
            if path.name in replaced:
                remove_run(Run(path))
            elif Run(path).manifest.data.hash != data_hash:
                self._set_aside(path)

    def _set_aside(self, path: Path) -> None:
        """Another command made this run, perhaps in hours, so it is moved and not deleted."""
        folder = self.path / _EARLIER_RUNS
        folder.mkdir(exist_ok=True)
        destination = folder / path.name
        while destination.exists():
            destination = destination.with_name(destination.name + "_again")
        path.rename(destination)
        say(f"{path} was trained on other data, and is now {destination}.")
