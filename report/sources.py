"""The checkpoints and methods that a model rests on, with their licences and references."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..artifacts.manifest import EncoderRecord, Manifest
from ..pages.text_tables import TextTable

_REFERENCES = Path(__file__).parent / "templates" / "references.bib"


class _Published(NamedTuple):
    licence: str
    """As the checkpoint's page on the Hugging Face hub states it."""
    reference: str = ""
    """A key in references.bib."""


_PUBLISHED = {
    "FacebookAI/roberta-base": _Published("MIT", "liu2019roberta"),
    "HuggingFaceTB/SmolVLM-256M-Instruct": _Published("Apache-2.0", "marafioti2025smolvlm"),
    "dslim/bert-base-NER": _Published("MIT", "devlin2018bert"),
    "facebook/bart-large-mnli": _Published("MIT", "lewis2019bart"),
    "facebook/detr-resnet-50": _Published("Apache-2.0", "carion2020detr"),
    "google-bert/bert-base-uncased": _Published("Apache-2.0", "devlin2018bert"),
    "google/flan-t5-large": _Published("Apache-2.0", "chung2022flan"),
    "sentence-transformers/all-MiniLM-L6-v2": _Published("Apache-2.0", "reimers2019sbert"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": _Published("Apache-2.0", "reimers2019sbert"),
    "timm/ViT-B-16-SigLIP": _Published("Apache-2.0", "zhai2023siglip"),
    "timm/ViT-B-16-SigLIP2": _Published("Apache-2.0", "tschannen2025siglip2"),
    "timm/efficientnet_b0.ra_in1k": _Published("Apache-2.0", "tan2019efficientnet"),
    "timm/resnet50.a1_in1k": _Published("Apache-2.0", "he2015resnet"),
    "timm/vgg16.tv_in1k": _Published("BSD-3-Clause", "simonyan2014vgg"),
    "timm/vit_base_patch32_clip_224.openai": _Published("Apache-2.0", "radford2021clip"),
    "timm/vit_large_patch14_clip_224.openai": _Published("Apache-2.0", "radford2021clip"),
}
_HEAD_REFERENCES = {"xgboost": "chen2016xgboost", "multimodal": "gao2022logically"}
SAMPLER_REFERENCE = "montariol2022sampling"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    use: str
    """An encoder's name, or how else the weights were used."""
    version: str = ""
    """The hub's commit, or else meme's digest of the weights, and the precision."""
    is_frozen_encoder: bool = False

    @property
    def published(self) -> _Published:
        return _PUBLISHED.get(self.name, _Published("not known to meme: see where it came from"))


def checkpoints_of(manifests: Sequence[Manifest]) -> list[Checkpoint]:
    """Each once, in the order of first use."""
    found = []
    for manifest in manifests:
        found += [checkpoint for encoder in manifest.encoders for checkpoint in _with_sources(encoder)]
        if manifest.kind == "finetune":
            revision = manifest.settings.get("revision")
            found.append(
                Checkpoint(manifest.settings["model"], "fine-tuned", f"revision {revision[:12]}" if revision else "")
            )
        elif word_vectors := manifest.settings.get("word_vectors"):
            found.append(Checkpoint(word_vectors, "word vectors"))
    return list(dict.fromkeys(found))


def _with_sources(encoder: EncoderRecord) -> Iterator[Checkpoint]:
    version = f"revision {encoder.revision[:12]}" if encoder.revision else f"weights digest {encoder.weights[:12]}"
    precision = encoder.precision + (f" with gaps filled in {encoder.filled_with}" if encoder.filled_with else "")
    yield Checkpoint(encoder.checkpoint.removeprefix("hf-hub:"), encoder.name, f"{version}, {precision}", True)
    if encoder.source:
        yield from _with_sources(encoder.source)


def checkpoint_table(checkpoints: Sequence[Checkpoint]) -> TextTable:
    rows = [[each.name, each.use, each.version or "not recorded", each.published.licence] for each in checkpoints]
    note = (
        "Licences are as each checkpoint's page on the Hugging Face hub gives them. Those pages may limit use further."
    )
    return TextTable("Checkpoints", ["checkpoint", "used as", "version", "licence"], rows, note)


def head_reference(manifest: Manifest) -> str:
    return _HEAD_REFERENCES.get(manifest.settings.get("head", ""), "")


def cite(key: str) -> str:
    """With the space before it. Nothing for no key."""
    return f" [@{key}]" if key else ""


def bibtex_for(paragraphs: Iterable[str]) -> str:
    """The entries that `paragraphs` cite, in their order."""
    entries = _REFERENCES.read_text(encoding="utf-8").strip().split("\n\n")
    by_key = {entry.partition("{")[2].partition(",")[0]: entry for entry in entries}
    keys = dict.fromkeys(re.findall(r"\[@(\w+)\]", " ".join(paragraphs)))
    return "\n\n".join(by_key[key] for key in keys if key in by_key)
