"""Finding a checkpoint on disk or on the Hugging Face hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import MemeError
from . import hub


class UnavailableCheckpointError(MemeError):
    """A checkpoint is not on this machine and cannot be downloaded."""

    def __init__(self, checkpoint: str, cause: str, local_form: str) -> None:
        """`local_form` shows the user how to name a local copy."""
        super().__init__(checkpoint, cause, local_form)

    def __str__(self) -> str:
        checkpoint, cause, local_form = self.args
        return f"Cannot get the checkpoint {checkpoint}: {cause}. To use a local copy, pass {local_form}."


def repository_of(checkpoint: str) -> str | None:
    """The hub repository that `checkpoint` names; None if it is a path, whether or not anything is there."""
    name = checkpoint.removeprefix("hf-hub:")
    is_hub_name = re.fullmatch(r"(\w[\w.-]*/)?\w([\w.-]*\w)?", name) and "--" not in name and ".." not in name
    return name if is_hub_name and not Path(checkpoint).exists() else None


def find_local(checkpoint: str, weights: bool = True, commit: str | None = None) -> Path | None:
    """A local path, or a hub model that is known to be downloaded whole. Never touches the network."""
    if repository := repository_of(checkpoint):
        return hub.complete_snapshot(repository, commit, weights)
    path = Path(checkpoint).expanduser()
    return path if path.exists() else None


def locate(checkpoint: str, local_form: str, weights: bool = True, commit: str | None = None) -> Path:
    """The checkpoint's file or folder, downloaded if need be. Without `weights`, its settings are enough."""
    if found := find_local(checkpoint, weights, commit):
        return found
    repository = repository_of(checkpoint)
    if repository is None:
        raise UnavailableCheckpointError(checkpoint, "there is no such file or folder", local_form)
    try:
        return hub.download(repository, commit, weights)
    except Exception as error:
        if found := hub.unchecked_snapshot(repository, commit, weights):
            return found
        cause = f"it is not whole on this machine, and the download failed ({_download_fault(repository, error)})"
        raise UnavailableCheckpointError(checkpoint, cause, local_form) from error


@contextmanager
def loading(checkpoint: str) -> Iterator[None]:
    """Turns the many ways in which libraries reject a checkpoint into one message."""
    try:
        yield
    except MemeError, MemoryError:
        raise
    except Exception as error:
        cause = _one_line(error)
        raise MemeError(f"Cannot load the checkpoint {checkpoint}: {cause} Check that it suits this model.") from error


def _download_fault(repository: str, error: Exception) -> str:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError):
        return f"the model is gated: accept its terms at https://huggingface.co/{repository}, then run `hf auth login`"
    return _one_line(error)


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:600] or type(error).__name__
