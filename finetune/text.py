"""Any hub text encoder as a cross-encoder, optionally with cached image vectors as extra tokens."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ..features import FeatureSet
from ..featurize import Corpus
from ..featurize.inputs import evidence
from ..support.padding import pad_sequences
from ..tasks.folds import number
from ..tasks.words import phrases, words
from .base import FinetuneSettings, HubFamily, Layers

_QUERIES_IN_A_PASS = 12
_QUERY_CHARACTERS = 60
_JOINT = " ; "

Span = tuple[int, int, int]
"""Which of the two texts, and a range of characters in it."""


def _mentions(query: str, context: str) -> list[Span]:
    name = {word for word in words(query) if len(word) > 2}
    return [(0, start, end) for word, start, end in phrases(context, 1) if word in name]


class CrossEncoderSettings(FinetuneSettings):
    model: str = "FacebookAI/roberta-base"
    freeze: Layers | None = 0


class CrossEncoder(HubFamily):
    """`joint` reads a meme once with all its entities. `pair` reads it again for each."""

    Settings = CrossEncoderSettings
    modes = ("joint", "pair")
    reads_image_encoders = True
    reads_passages = True

    def add_head(self, labels: Sequence[str], widths: Sequence[int]) -> None:
        embedding = self.base.get_input_embeddings().embedding_dim
        self.length -= len(widths)
        self.head = nn.ModuleDict(
            {
                "images": nn.ModuleList(nn.Linear(width, embedding) for width in widths),
                "output": nn.Sequential(nn.Dropout(0.1), nn.Linear(3 * self.config.hidden_size, len(labels))),
            }
        )

    def bind(self, corpus: Corpus, features: FeatureSet) -> None:
        data = corpus.data
        self.images = self.image_blocks(corpus, features)
        retriever = next((encoder for encoder in features.encoders if "pair" in encoder.kind.reads), None)
        contexts = evidence(corpus, retriever) if retriever else [" ".join(t.lower().split()) for t in data.contexts]
        passes, spans = [], []
        for context, query, peers in zip(contexts, data.queries, data.peers, strict=True):
            first = peers.index(query) // _QUERIES_IN_A_PASS * _QUERIES_IN_A_PASS
            listed = peers[first : first + _QUERIES_IN_A_PASS] if self.settings.mode == "joint" else [query]
            names = [name[:_QUERY_CHARACTERS] for name in listed] if len(listed) > 1 else listed
            place = listed.index(query)
            start = sum(len(name) + len(_JOINT) for name in names[:place])
            passes.append((context, _JOINT.join(names)))
            spans.append(([(1, start, start + len(names[place]))], _mentions(query, context)))
        self.spans = spans
        self.pass_of = number(zip(passes, data.item_of.tolist(), strict=True))
        firsts, seconds = zip(*(passes[row] for row in np.unique(self.pass_of, return_index=True)[1]), strict=True)
        self.encodings = self.tokenised(firsts, seconds if data.task.query else None)
        self.lengths = np.array([len(encoding.ids) for encoding in self.encodings])[self.pass_of]

    def _readers(self, row: int, length: int) -> np.ndarray:
        """Weights that average the query's tokens, those of its mentions, and all tokens."""
        encoding = self.encodings[self.pass_of[row]]
        sides = np.array([-1 if side is None else side for side in encoding.sequence_ids])
        starts, ends = np.array(encoding.offsets).T
        weights = np.zeros((3, length), np.float32)
        for reader, spans in zip(weights, self.spans[row], strict=False):
            for side, start, end in spans:
                reader[: len(sides)][(sides == side) & (ends > start) & (starts < end)] = 1
        weights[2, : len(sides)] = 1
        return weights / np.maximum(weights.sum(1, keepdims=True), 1)

    def forward(self, rows: np.ndarray) -> torch.Tensor:
        passes, first, inverse = np.unique(self.pass_of[rows], return_index=True, return_inverse=True)
        inputs = self.padded([self.encodings[index] for index in passes])
        length = inputs["input_ids"].shape[1]
        if self.images:
            inputs = self._with_images(inputs, rows[first])
        states = self.base(**inputs).last_hidden_state[:, -length:].float()
        readers = torch.from_numpy(np.stack([self._readers(row, length) for row in rows])).to(self.device)
        return self.head["output"]((readers @ states[inverse]).flatten(1))

    def _with_images(self, inputs: dict[str, torch.Tensor], rows: np.ndarray) -> dict[str, torch.Tensor]:
        """In front, where padding cannot move them."""
        tokens, masks = [], []
        for block, projection in zip(self.images, self.head["images"].children(), strict=True):
            vectors, present = pad_sequences(block.entries(rows), projection.in_features)  # pyright: ignore[reportArgumentType]
            tokens.append(0.1 * projection(functional.layer_norm(vectors.to(self.device), vectors.shape[-1:])))
            masks.append(present.to(self.device))
        joined = {
            "inputs_embeds": torch.cat([*tokens, self.base.get_input_embeddings()(inputs["input_ids"])], 1),
            "attention_mask": torch.cat([*masks, inputs["attention_mask"]], 1),
        }
        if "token_type_ids" in inputs:
            joined["token_type_ids"] = functional.pad(inputs["token_type_ids"], (len(tokens), 0))
        return joined
