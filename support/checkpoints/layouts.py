"""Which files of a checkpoint's folder each library reads."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth", ".pt")
SETTING_SUFFIXES = (".json", ".txt", ".model")
TOKENIZER_FILES = ("tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "vocab*", "merges.txt", "*.model")


@dataclass(frozen=True)
class CheckpointLayout:
    settings: tuple[str, ...]
    """Patterns of file names."""
    weights: tuple[str, ...] = ()
    """Patterns in the order that the library tries them. It reads the first that matches."""
    sign: str = "*"
    """A pattern that some file matches in each of this library's checkpoints."""
    otherwise: CheckpointLayout | None = None
    """For a checkpoint without the sign, which another library reads."""

    def recognises(self, names: Iterable[str]) -> bool:
        return any(fnmatchcase(name, self.sign) for name in names)

    def files_read(self, names: Iterable[str]) -> list[str]:
        names = sorted(names)
        if self.otherwise and not self.recognises(names):
            return self.otherwise.files_read(names)
        settings = [name for name in names if any(fnmatchcase(name, pattern) for pattern in self.settings)]
        return settings + self.weights_read(names)

    def weights_read(self, names: list[str]) -> list[str]:
        for pattern in self.weights:
            if weights := [name for name in names if fnmatchcase(name, pattern)]:
                return weights
        return []


_ANY_WEIGHTS = tuple(f"*{suffix}" for suffix in WEIGHT_SUFFIXES)
_TORCH_WEIGHTS = ("model.safetensors", "pytorch_model.bin", "pytorch_model.pth", "model.pth")
_OPEN_CLIP_WEIGHTS = (
    "open_clip_model.safetensors",
    "open_clip_pytorch_model.safetensors",
    "open_clip_pytorch_model.bin",
    "open_clip_pytorch_model.pth",
)

TRANSFORMERS = CheckpointLayout(
    (
        "config.json",
        "*processor_config.json",
        "*.index.json",
        "sentence_bert_config.json",
        "1_Pooling/config.json",
        *TOKENIZER_FILES,
    ),
    ("model.safetensors", "*-of-*.safetensors", "pytorch_model.bin", "*-of-*.bin", *_ANY_WEIGHTS),
)
CHAT = CheckpointLayout((*TRANSFORMERS.settings, "chat_template.*"), TRANSFORMERS.weights)
TIMM = CheckpointLayout(("config.json",), (*_TORCH_WEIGHTS, *_OPEN_CLIP_WEIGHTS, *_ANY_WEIGHTS))
OPEN_CLIP = CheckpointLayout(
    ("open_clip_config.json", *TOKENIZER_FILES), (*_OPEN_CLIP_WEIGHTS, *_TORCH_WEIGHTS, *_ANY_WEIGHTS)
)
CLIP = replace(OPEN_CLIP, sign="open_clip_*", otherwise=TRANSFORMERS)
IMAGE = CheckpointLayout(
    ("config.json", "*processor_config.json", "*.index.json"),
    TRANSFORMERS.weights,
    sign="*processor_config.json",
    otherwise=TIMM,
)
EVERY_FILE = CheckpointLayout((*(f"*{suffix}" for suffix in SETTING_SUFFIXES), "*.onnx"), _ANY_WEIGHTS)
"""For a library that is not listed: every file that it might read."""


def is_in_reach(name: str) -> bool:
    """Subfolders hold other formats, but for the one where sentence-transformers says how to pool."""
    return PurePosixPath(name).parent.name in ("", "1_Pooling")


def file_names(folder: Path) -> list[str]:
    paths = [*folder.glob("*"), *folder.glob("1_Pooling/*")]
    return sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())
