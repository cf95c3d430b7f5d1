"""Finding a checkpoint on disk or on the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .console import say
from .errors import MemeError

_WEIGHTS = (".safetensors", ".bin", ".pth", ".pt")
_SETTINGS = (".json", ".txt", ".model")
_HUB_TIMEOUT_SECONDS = 8


def checkpoint_files(location: Path) -> list[Path]:
    """Every file that can change what the checkpoint computes."""
    if location.is_file():
        return [location]
    found = [*location.glob("*"), *location.glob("1_Pooling/*")]
    files = sorted(path for path in found if path.suffix in (*_WEIGHTS, *_SETTINGS, ".onnx") and path.is_file())
    if any(path.suffix == ".safetensors" for path in files):
        return [path for path in files if path.suffix not in _WEIGHTS[1:]]
    return files


def find_local(checkpoint: str, weights: bool = True) -> Path | None:
    """A local path, or a hub model that is already downloaded. Never touches the network."""
    if Path(checkpoint).expanduser().exists():
        return Path(checkpoint).expanduser()
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE) / f"models--{_hub_name(checkpoint).replace('/', '--')}"
    if not (repository / "refs" / "main").is_file():
        return None
    snapshot = repository / "snapshots" / (repository / "refs" / "main").read_text().strip()
    # Weights are fetched last, so their presence means that the download finished.
    complete = any(path.suffix in (_WEIGHTS if weights else _SETTINGS) for path in checkpoint_files(snapshot))
    return snapshot if complete else None


def locate(checkpoint: str, local_form: str, weights: bool = True) -> Path:
    """`local_form` shows the user how to name a local copy, should the download fail."""
    if found := find_local(checkpoint, weights):
        return found
    try:
        return _download(_hub_name(checkpoint), weights)
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise MemeError(
            f"Cannot get the checkpoint {checkpoint}: it is not on this machine and the download failed ({cause}). "
            f"To use a local copy, pass {local_form}."
        ) from error


@contextmanager
def loading(checkpoint: str) -> Iterator[None]:
    """Turns the many ways in which libraries reject a checkpoint into one message."""
    try:
        yield
    except (MemeError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400]
        raise MemeError(f"Cannot load the checkpoint {checkpoint}: {cause} Check that it suits this model.") from error


def _hub_name(checkpoint: str) -> str:
    return checkpoint.removeprefix("hf-hub:")


def _download(name: str, weights: bool) -> Path:
    from huggingface_hub import HfApi, snapshot_download

    if name.startswith(("/", ".", "~")):
        raise FileNotFoundError("no such file or folder")
    files = [file.rfilename for file in HfApi().model_info(name, timeout=_HUB_TIMEOUT_SECONDS).siblings or []]
    files = [file for file in files if "/" not in file or file.startswith("1_Pooling/")]
    say(f"Downloading {name}")
    folder = snapshot_download(name, allow_patterns=[file for file in files if file.endswith(_SETTINGS)])
    if weights:
        formats = ([file for file in files if file.endswith(suffix)] for suffix in _WEIGHTS)
        if not (chosen := next(filter(None, formats), None)):
            raise FileNotFoundError("the repository holds no PyTorch weights")
        snapshot_download(name, allow_patterns=chosen)
    return Path(str(folder))
