"""The checkpoints and methods that a model rests on, with their licences and references."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..artifacts.manifest import Manifest
from ..featurize.fingerprint import PinnedEncoder
from ..pages.text_tables import TextTable
from ..support.checkpoints.published import published

_REFERENCES = Path(__file__).parent / "references.bib"
SAMPLER_REFERENCE = "montariol2022sampling"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    use: str
    """An encoder's name, or how else the weights were used."""
    version: str = ""
    """The hub's commit, or else meme's digest of the weights, and the precision."""
    is_frozen_encoder: bool = False


def checkpoints_of(manifests: Sequence[Manifest]) -> list[Checkpoint]:
    """Each once, in the order of first use."""
    found = []
    for manifest in manifests:
        found += [_of_encoder(each) for encoder in manifest.encoders for each in encoder.with_sources]
        if manifest.kind == "finetune":
            revision = manifest.settings.get("revision")
            found.append(
                Checkpoint(manifest.settings["model"], "fine-tuned", f"revision {revision[:12]}" if revision else "")
            )
        elif word_vectors := manifest.settings.get("word_vectors"):
            found.append(Checkpoint(word_vectors, "word vectors"))
    return list(dict.fromkeys(found))


def _of_encoder(encoder: PinnedEncoder) -> Checkpoint:
    version = f"revision {encoder.revision[:12]}" if encoder.revision else f"weights digest {encoder.weights[:12]}"
    precision = encoder.precision + (f" with gaps filled in {encoder.filled_with}" if encoder.filled_with else "")
    return Checkpoint(encoder.checkpoint.removeprefix("hf-hub:"), encoder.name, f"{version}, {precision}", True)


def checkpoint_table(checkpoints: Sequence[Checkpoint]) -> TextTable:
    rows = [[each.name, each.use, each.version or "not recorded", published(each.name).licence] for each in checkpoints]
    note = (
        "Licences are as each checkpoint's page on the Hugging Face hub gives them. Those pages may limit use further."
    )
    return TextTable("Checkpoints", ["checkpoint", "used as", "version", "licence"], rows, note)


def cite(key: str) -> str:
    """With the space before it. Nothing for no key."""
    return f" [@{key}]" if key else ""


def bibtex_for(paragraphs: Iterable[str]) -> str:
    """The entries that `paragraphs` cite, in their order."""
    entries = _REFERENCES.read_text(encoding="utf-8").strip().split("\n\n")
    by_key = {entry.partition("{")[2].partition(",")[0]: entry for entry in entries}
    keys = dict.fromkeys(re.findall(r"\[@(\w+)\]", " ".join(paragraphs)))
    return "\n\n".join(by_key[key] for key in keys if key in by_key)
