"""`ENCODER`, or `PART=ENCODER`: an encoder's own vectors, for every field or for one field or output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..artifacts.arrays import State
from ..artifacts.manifest import InputDescription
from ..featurize import Corpus
from ..featurize.blocks import Block
from .base import Columns, EncoderFeature, Reading
from .inputs import Sequences
from .projection import fit_vector_columns, vector_columns


@dataclass(frozen=True, kw_only=True)
class VectorsFeature(EncoderFeature):
    forms = ("dense", "sparse", "tokens", "raw")
    part: str | None = None
    """A field, such as `image`, or an output, such as `verdict`."""

    def written(self, encoder: str) -> str:
        return f"{self.part}={encoder}" if self.part else encoder

    def describe(self) -> InputDescription:
        encoder = super().describe().encoder
        if self.part is None:
            return InputDescription(encoder, "{} vectors", encoder)
        return InputDescription(f"{encoder} {self.part}", f"{{}} vectors ({self.part.replace('_', ' ')} only)", encoder)

    def selects(self, block: Block) -> bool:
        return super().selects(block) if self.part is None else self.part in (block.slot.name, block.output)

    def query_blocks(self, corpus: Corpus) -> dict[str, Block]:
        return {name: block for name, block in self.blocks(corpus).items() if block.slot.name == corpus.data.task.query}

    def token_blocks(self, corpus: Corpus) -> dict[str, Block]:
        """Of every field but the query."""
        found = self.blocks(corpus, ["tokens"]) if self.encoder.kind.tokens else {}
        return {name: block for name, block in found.items() if block.slot.name != corpus.data.task.query}

    def fit(self, corpus: Corpus, rows: np.ndarray, reading: Reading) -> State:
        if reading.form not in ("dense", "sparse"):
            return {}
        return fit_vector_columns(corpus, self.blocks(corpus), rows, reading.reduce)

    def columns(self, corpus: Corpus, state: State, reading: Reading) -> Columns:
        if reading.form == "raw":
            return {name: as_sequences(block, "vector") for name, block in self.blocks(corpus).items()}
        if reading.form == "tokens":
            queries = {name: as_sequences(block, "query") for name, block in self.query_blocks(corpus).items()}
            return queries | {name: as_sequences(block, "tokens") for name, block in self.token_blocks(corpus).items()}
        return vector_columns(corpus, self.blocks(corpus), state)


def as_sequences(block: Block, role: Literal["query", "tokens", "vector"]) -> Sequences:
    longest = max((int(np.diff(shard.offsets).max()) for shard in block.store.shards), default=1)
    return Sequences(role, block.slot.modality, block.store.width, longest, block.index >= 0, block.entries)
