"""The table of encoders, and how a user names one. Nothing here imports a model."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..support.checkpoints.layouts import CHAT, CLIP, EVERY_FILE, IMAGE, TIMM, TRANSFORMERS, CheckpointLayout
from ..support.errors import MemeError, check_choice
from ..support.registry import Registry

PRECISIONS = ("fp32", "fp16", "bf16", "int8")
PREPROCESSING = ("whole", "library")


@dataclass(frozen=True)
class EncoderKind:
    """All that is known of an encoder without importing it."""

    network: str
    """Its `Encoder` subclass, as `package.module:Class`."""
    checkpoint: str
    """The default. `defaults` has another for `clip` and `text` where the data is not in English."""
    reads: tuple[str, ...]
    """Keys of `inputs.READERS`, such as `image` and `text`."""
    layout: CheckpointLayout = EVERY_FILE
    """The files of a checkpoint that it reads, and so that its fingerprint covers."""
    vectors: tuple[str, ...] = ("pooled",)
    """The outputs that heads take."""
    details: tuple[str, ...] = ()
    """Other outputs that are always kept."""
    tokens: tuple[str, ...] = ()
    """The outputs that `--tokens` adds."""
    source: str | None = None
    """The encoder whose output this one reads."""
    half: str = "fp16"
    """The precision that stands for fp16. T5 overflows in float16."""
    version: int = 1
    """Raised whenever a change to the network's code changes its output."""
    family: str | None = None
    """Its name in the cache's fingerprints, by default `network`. With one, the class can move and keep its cache."""

    @property
    def takes_question(self) -> bool:
        return "question" in self.reads or "illustrated" in self.reads

    @property
    def is_named_for_checkpoint(self) -> bool:
        """As `resnet50` is, which takes any of timm's networks."""
        return self.layout == TIMM

    @property
    def names_no_network(self) -> bool:
        """As `image` does not, so that only the checkpoint says what was used."""
        return self.layout == IMAGE

    @property
    def cached_as(self) -> str:
        """Encoders that agree in this give the same vectors from the same weights, and share them in the cache."""
        return self.family or self.network


_CLIP = "hf-hub:timm/vit_base_patch32_clip_224.openai"
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_VISUALBERT = "uclanlp/visualbert-vcr-coco-pre"
_SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
_TOKENS = ("tokens",)
_REGIONS = ("tokens", "boxes", "scores")


def _built_in(family: str, network: str, *args: Any, **kwargs: Any) -> EncoderKind:
    """`family` must never change, or every cache would lose its vectors."""
    return EncoderKind(f"{__package__}.encoders.{network}", *args, **kwargs, family=family)


_BUILT_IN = {
    "clip": _built_in("clip", "clip:Clip", _CLIP, ("image", "text"), CLIP, tokens=_TOKENS),
    "clip-image": _built_in("clip", "clip:Clip", _CLIP, ("image",), CLIP, tokens=_TOKENS),
    "text": _built_in("text", "text:Text", _MINILM, ("text",), TRANSFORMERS, tokens=_TOKENS),
    "resnet50": _built_in("cnn", "cnn:Cnn", "timm/resnet50.a1_in1k", ("image",), TIMM, tokens=_TOKENS),
    "vgg": _built_in("cnn", "cnn:Cnn", "timm/vgg16.tv_in1k", ("image",), TIMM, tokens=_TOKENS),
    "efficientnet": _built_in("cnn", "cnn:Cnn", "timm/efficientnet_b0.ra_in1k", ("image",), TIMM, tokens=_TOKENS),
    # Of one family with those three, so that a checkpoint of timm's is encoded once under any of the names.
    "image": _built_in("cnn", "image:ImageModel", "facebook/dinov2-small", ("image",), IMAGE, tokens=_TOKENS),
    "frcnn": _built_in("frcnn", "frcnn:FasterRcnn", "torchvision", ("image",), tokens=_REGIONS),
    "detr": _built_in("detr", "detr:Detr", "facebook/detr-resnet-50", ("image",), TRANSFORMERS, tokens=_REGIONS),
    "visualbert": _built_in(
        "visualbert",
        "visualbert:FrozenVisualBert",
        _VISUALBERT,
        ("grounded",),
        TRANSFORMERS,
        tokens=_TOKENS,
        source="vgg",
    ),
    "passages": _built_in("passages", "passages:Passages", _MINILM, ("pair",), TRANSFORMERS, details=("similarities",)),
    "nli": _built_in(
        "nli",
        "nli:Entailment",
        "facebook/bart-large-mnli",
        ("probe",),
        TRANSFORMERS,
        vectors=("verdict", "state"),
        source="passages",
    ),
    "prompt": _built_in(
        "prompt",
        "prompt:Prompt",
        "google/flan-t5-large",
        ("question",),
        CHAT,
        vectors=("answer", "subject"),
        source="passages",
        half="bf16",
    ),
    "vlm": _built_in(
        "vlm", "vlm:VisionLanguage", _SMOLVLM, ("illustrated",), CHAT, vectors=("answer",), source="vlm-image"
    ),
    "vlm-image": _built_in("vlm", "vlm:VisionLanguage", _SMOLVLM, ("image",), CHAT, tokens=_TOKENS),
    "ner": _built_in(
        "ner", "ner:Names", "dslim/bert-base-NER", ("text",), TRANSFORMERS, vectors=(), details=("names",)
    ),
    "ocr": _built_in("ocr", "ocr.encoder:Ocr", "confident:rapidocr", ("image",), vectors=(), details=("text",)),
}
ENCODERS: Registry[EncoderKind] = Registry("encoder", _BUILT_IN)


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder as a user names it: NAME[:CHECKPOINT][@SOURCE][?QUESTION]."""

    name: str
    checkpoint: str | None = None
    source: EncoderSpec | None = None
    question: str | None = None
    """The user's own, in place of the task's."""

    @classmethod
    def parse(cls, text: str) -> EncoderSpec:
        text, question = _without_question(text)
        # A path may hold an @ too, so only one before an encoder's name counts.
        any_name = "|".join(map(re.escape, ENCODERS))
        own, *source = re.split(rf"@(?=(?:{any_name})(?::|$))", text.strip(), maxsplit=1)
        name, _, checkpoint = own.partition(":")
        check_choice("encoder", name, ENCODERS)
        if source and ENCODERS[name].source is None:
            raise MemeError(f"The encoder {name} reads no other encoder. Remove `@{source[0]}`.")
        return cls(name, absolute(checkpoint) or None, cls.parse(source[0]) if source else None, question)

    @property
    def kind(self) -> EncoderKind:
        return ENCODERS[self.name]

    def __str__(self) -> str:
        checkpoint = f":{self.checkpoint}" if self.checkpoint else ""
        source = f"@{self.source}" if self.source else ""
        question = f"?{self.question}" if self.question else ""
        return self.name + checkpoint + source + question


def encoder_name(text: str) -> str:
    """The NAME with which `text` would begin, if it were an encoder as a user names it."""
    return re.split("[:@?]", text)[0].strip()


def _without_question(text: str) -> tuple[str, str | None]:
    """Only after the name of an encoder that takes a question is a ? more than a part of a path."""
    name = encoder_name(text)
    encoder, mark, question = text.partition("?")
    if not mark or name not in ENCODERS:
        return text, None
    if ENCODERS[name].takes_question:
        if not question.strip():
            raise MemeError(f"The question is empty. Write it after the ?, as in '{name}?Is this a joke?'.")
        return encoder, " ".join(question.split())
    if ":" not in encoder:
        raise MemeError(f"The encoder {name} takes no question. Put it to prompt or vlm.")
    return text, None


def split_architecture(checkpoint: str) -> tuple[str, str]:
    """open_clip names some checkpoints as ARCHITECTURE:TAG or ARCHITECTURE[:TAG]:FILE. Gives the last part apart."""
    match = re.fullmatch(r"(?!hf-hub:)([\w-]{2,}(?::[\w-]{2,})?):(.+)", checkpoint)
    return (match[1], match[2]) if match else ("", checkpoint)


def absolute(checkpoint: str) -> str:
    """A local checkpoint by its full path, so that it is found from any folder."""
    architecture, location = split_architecture(checkpoint.removeprefix("local-dir:"))
    if location and (path := Path(location).expanduser()).exists():
        return f"{architecture}:{path.absolute()}".lstrip(":")
    return checkpoint
