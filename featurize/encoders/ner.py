"""A named-entity model, giving the spans of a text that are names."""

import json
import re
from pathlib import Path
from typing import Any

from transformers import AutoModelForTokenClassification

from ...support.checkpoints.pretrained import context_length, load_model, load_tokenizer
from .base import Encoder, Outputs, text_entry


class Names(Encoder):
    def load(self, location: Path) -> None:
        self.model = self.place(load_model(AutoModelForTokenClassification, location))
        self.tokenizer = load_tokenizer(location)
        self.vocabulary = self.tokenizer.get_vocab()
        self.length = context_length(self.model, self.tokenizer)

    def _recased(self, word: str) -> str:
        """Memes shout, and the model leans on capitals. A word gets the case in which the vocabulary knows it best."""
        if not word.isupper() and not word.islower():
            return word
        known = [form for form in (word.lower(), word.title(), word) if form in self.vocabulary]
        if word.lower() in known and len(word) < 5:
            form = word.lower()
        else:
            form = min(known, key=self.vocabulary.get, default=word.title())
        # Spans are offsets into the original text, so the length must not change.
        return form if len(form) == len(word) else word

    def encode(self, modality: str, batch: Any) -> Outputs:
        texts = [re.sub(r"[^\W\d]+", lambda match: self._recased(match[0]), text) for text in batch]
        inputs = self.tokenizer(texts, padding=True, truncation=True, max_length=self.length, return_tensors="pt")
        tags = self.model(**inputs.to(self.device)).logits.argmax(-1).tolist()
        return {"names": [text_entry(json.dumps(self._spans(inputs[row], tags[row]))) for row in range(len(texts))]}

    def _spans(self, encoding: Any, tags: list[int]) -> list[list[int]]:
        """A word takes the tag of its first piece."""
        spans: list[list[int]] = []
        last_named = -2
        for word in dict.fromkeys(word for word in encoding.word_ids if word is not None):
            tag = self.model.config.id2label[tags[encoding.word_to_tokens(word)[0]]]
            if tag == "O":
                continue
            start, end = encoding.word_to_chars(word)
            if tag.startswith("I") and last_named == word - 1:
                spans[-1][1] = end
            else:
                spans.append([start, end])
            last_named = word
        return spans
