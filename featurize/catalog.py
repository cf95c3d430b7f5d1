"""The table of encoders, and the identity of one. Nothing here imports a model."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..support.errors import MemeError, check_choice
from ..support.files import digest

PRECISIONS = ("fp32", "fp16", "bf16", "int8")
PREPROCESSING = ("whole", "library")


@dataclass(frozen=True)
class Kind:
    network: str
    """`module.Class` under `featurize/encoders`."""
    checkpoint: str
    reads: tuple[str, ...]
    """Keys of `inputs.READERS`."""
    vectors: tuple[str, ...] = ("pooled",)
    """The outputs that heads take."""
    details: tuple[str, ...] = ()
    """Other outputs that are always kept."""
    tokens: tuple[str, ...] = ("tokens",)
    """The outputs that `--tokens` adds."""
    source: str | None = None
    """The encoder whose output this one reads."""
    half: str = "fp16"
    """The precision that stands for fp16. T5 overflows in float16."""
    version: int = 1
    """Raised whenever a change to the network's code changes its output."""


_SIGLIP = "hf-hub:timm/ViT-B-16-SigLIP"
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_REGIONS = ("tokens", "boxes", "scores")

ENCODERS: dict[str, Kind] = {
    "clip": Kind("clip.Clip", _SIGLIP, ("image", "text")),
    "clip-image": Kind("clip.Clip", _SIGLIP, ("image",)),
    "text": Kind("text.Text", _MINILM, ("text",)),
    "resnet50": Kind("cnn.Cnn", "timm/resnet50.a1_in1k", ("image",)),
    "vgg": Kind("cnn.Cnn", "timm/vgg16.tv_in1k", ("image",)),
    "efficientnet": Kind("cnn.Cnn", "timm/efficientnet_b0.ra_in1k", ("image",)),
    "frcnn": Kind("frcnn.FasterRcnn", "torchvision", ("image",), tokens=_REGIONS),
    "detr": Kind("detr.Detr", "facebook/detr-resnet-50", ("image",), tokens=_REGIONS),
    "visualbert": Kind("visualbert.VisualBert", "uclanlp/visualbert-vcr-coco-pre", ("grounded",), source="vgg"),
    "passages": Kind("passages.Passages", _MINILM, ("pair",), details=("similarities",), tokens=()),
    "nli": Kind("nli.Entailment", "facebook/bart-large-mnli", ("probe",), ("verdict", "state"), (), (), "passages"),
    "prompt": Kind(
        "prompt.Prompt", "google/flan-t5-large", ("question",), ("answer", "subject"), (), (), "passages", "bf16"
    ),
    "ner": Kind("ner.Names", "dslim/bert-base-NER", ("text",), (), ("names",), ()),
    "ocr": Kind("ocr.Ocr", "rapidocr", ("image",), (), ("text",), ()),
}


@dataclass(frozen=True)
class Spec:
    """An encoder as a user names it: NAME[:CHECKPOINT][@SOURCE]."""

    name: str
    checkpoint: str | None = None
    source: Spec | None = None

    @classmethod
    def parse(cls, text: str) -> Spec:
        own, *source = re.split(rf"@(?=(?:{'|'.join(ENCODERS)})(?::|$))", text.strip(), maxsplit=1)
        name, _, checkpoint = own.partition(":")
        check_choice("encoder", name, ENCODERS)
        if source and ENCODERS[name].source is None:
            raise MemeError(f"The encoder {name} reads no other encoder. Remove `@{source[0]}`.")
        return cls(name, absolute(checkpoint) or None, cls.parse(source[0]) if source else None)

    @property
    def kind(self) -> Kind:
        return ENCODERS[self.name]

    def __str__(self) -> str:
        return (
            self.name + (f":{self.checkpoint}" if self.checkpoint else "") + (f"@{self.source}" if self.source else "")
        )


def split_architecture(checkpoint: str) -> tuple[str, str]:
    """open_clip names some checkpoints as ARCHITECTURE:TAG or ARCHITECTURE:FILE."""
    match = re.fullmatch(r"(?!hf-hub:)([\w-]{2,}):(.+)", checkpoint)
    return (match[1], match[2]) if match else ("", checkpoint)


def absolute(checkpoint: str) -> str:
    """A local checkpoint by its full path, so that it is found from any folder."""
    architecture, location = split_architecture(checkpoint.removeprefix("local-dir:"))
    if location and (path := Path(location).expanduser()).exists():
        return f"{architecture}:{path.absolute()}".lstrip(":")
    return checkpoint


@dataclass(frozen=True)
class Encoder:
    """An encoder pinned to its weights and settings."""

    name: str
    checkpoint: str
    weights: str
    precision: str
    preprocess: str
    version: int
    source: Encoder | None = None

    @property
    def kind(self) -> Kind:
        return ENCODERS[self.name]

    @property
    def identity(self) -> dict[str, Any]:
        """All that changes the output. What a source contributes is in each entry's key."""
        settings = {name: getattr(self, name) for name in ("weights", "precision", "preprocess", "version")}
        return {"family": family(self.kind), **settings}

    @property
    def fingerprint(self) -> str:
        return digest(self.identity)

    @property
    def spec(self) -> Spec:
        return Spec(self.name, self.checkpoint, self.source.spec if self.source else None)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"fingerprint": self.fingerprint}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Encoder:
        check_choice("encoder", value["name"], ENCODERS)
        fields = {name: item for name, item in value.items() if name not in ("fingerprint", "tokens", "source")}
        return cls(**fields, source=cls.from_json(value["source"]) if value["source"] else None)


def family(kind: Kind) -> str:
    return kind.network.partition(".")[0]
