"""Any of transformers' image-and-text chat models, frozen, just before it answers a question.

The image costs far more than the question, so its tokens are cached and every question reads them.
"""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoModelForImageTextToText

from ...support.checkpoints.pretrained import decoder_of, keep_lower_layers, load_config, load_model
from ...support.console import say
from ...support.errors import MemeError
from ...support.images import UnreadableImageError
from ..inputs import Illustrated
from .base import Encoder, Outputs, wrong_kind
from .illustrated_chat import IllustratedChat, Inputs
from .image_inputs import as_image, decode_unchanged
from .image_tokens import ImageTokens

_SHARE_OF_LAYERS = 2 / 3
"""As in `prompt`: the last layers turn to spelling out a word."""
_MOST_TEXT_TOKENS = 512
_SAMPLE = "Is this a cat?"
_ROUNDING = 0.05


class VisionLanguage(Encoder):
    batch_size: ClassVar[Mapping[str, int]] = {"image": 2, "illustrated": 16}

    def load(self, location: Path) -> None:
        config = load_config(location)
        model_class: Any = MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING.get(type(config), None)
        if model_class is None or config.is_encoder_decoder:
            raise wrong_kind(self.pinned, "a decoder-only chat model of images and text", config.model_type)
        if "mm_encoder_outputs" not in inspect.signature(model_class.forward).parameters:
            raise self._needs_pixels()
        self.chat = IllustratedChat(location, self.pinned.checkpoint, self.whole)
        self.transform = self.chat.transform
        model = load_model(AutoModelForImageTextToText, location, unused=("lm_head",)).base_model
        self.decoder = decoder_of(model)
        keep_lower_layers(self.decoder, _SHARE_OF_LAYERS)
        self.model = self.place(model)
        with self.inference():
            self._try_cached_tokens()

    def _try_cached_tokens(self) -> None:
        """Finds the form of the image's tokens, and checks that with them alone the model answers as from pixels."""
        inputs = self.chat.as_library(self.chat.sample, _SAMPLE)
        features = self._features(inputs)
        without_pixels = self.chat.without_pixels(inputs)
        expected = self._states(without_pixels, features)[0, -1].float()
        self.image_tokens = ImageTokens(features)
        turns = [self.chat.turn(words, _MOST_TEXT_TOKENS).ids for words in (_SAMPLE, _SAMPLE * 2)]
        try:
            matrices = self.image_tokens.matrices(features, 1) * 2
            found = self._last_states([self.chat.frame(self.chat.sample)] * 2, turns, matrices)[0]
        except (AttributeError, TypeError) as error:  # It reads more of the image than its tokens.
            raise self._needs_pixels() from error
        if (found - expected).norm() > _ROUNDING * expected.norm():
            raise self._needs_pixels()

    def _needs_pixels(self) -> MemeError:
        return MemeError(
            f"{self.pinned.checkpoint} cannot answer from an image's cached tokens, which is how vlm asks. "
            "Name a model that sets the image's tokens among the words, as LLaVA, Qwen-VL and SmolVLM do."
        )

    def sort_key(self, payload: Any) -> Any:
        return -len(self.chat.plain.encode(payload[0]))

    def encode(self, modality: str, batch: Any) -> Outputs:
        return self._see(batch) if modality == "image" else self._answer(batch)

    def _see(self, batch: Any) -> Outputs:
        images = [as_image(pixels) for pixels in batch]
        steps = [images] if self.chat.fixed_frame else [[image] for image in images]
        tokens = []
        for step in steps:
            tokens += self.image_tokens.matrices(self._features(self.chat.for_images(step)), len(step))
        return {"pooled": torch.stack([matrix.float().mean(0) for matrix in tokens]), "tokens": tokens}

    def _answer(self, batch: list[Illustrated]) -> Outputs:
        turns = [self.chat.turn(each.text, _MOST_TEXT_TOKENS) for each in batch]
        if cut := sum(turn.is_cut for turn in turns):
            say(f"{cut} questions pass {_MOST_TEXT_TOKENS} tokens with their text; their openings are not read.")
        stored = (self.cache.store(each.holder, "image-tokens").read([each.image])[0] for each in batch)
        matrices = [torch.tensor(matrix, dtype=torch.float32, device=self.device) for matrix in stored]
        ids = [turn.ids for turn in turns]
        if frame := self.chat.fixed_frame:
            return {"answer": self._last_states([frame] * len(batch), ids, matrices)}
        frames = (self.chat.frame(self._read_again(each)) for each in batch)
        alone = zip(frames, ids, matrices, strict=True)
        return {"answer": torch.cat([self._last_states([frame], [own], [matrix]) for frame, own, matrix in alone])}

    def _read_again(self, asked: Illustrated) -> Image.Image:
        """For a model whose own preprocessing keeps an image's shape, which its tokens do not tell."""
        try:
            return decode_unchanged(asked.image, asked.file)
        except UnreadableImageError as error:
            raise MemeError(
                f"With --preprocess library, {self.pinned.checkpoint} needs each image for every new question: {error}"
            ) from error

    def _last_states(
        self, frames: Sequence[Inputs], turns: Sequence[list[int]], matrices: Sequence[torch.Tensor]
    ) -> torch.Tensor:
        """(questions, width), at the last token of each."""
        rows = [self.chat.filled(frame, ids) for frame, ids in zip(frames, turns, strict=True)]
        # No token attends to a later one, and the attention mask is padded with zeros too.
        inputs = {name: pad_sequence([each for row in rows for each in row[name]], True) for name in rows[0]}
        states = self._states(inputs, self.image_tokens.features(matrices))
        return states[range(len(rows)), [row["input_ids"].shape[1] - 1 for row in rows]]

    def _states(self, inputs: Inputs, features: Any) -> torch.Tensor:
        """(questions, tokens, width), from the decoder itself, since some models pass on only its logits."""
        on_device = {name: values.to(self.device) for name, values in inputs.items()}
        states = []
        with self.decoder.register_forward_hook(lambda _, __, output: states.append(output.last_hidden_state)):
            self.model(**on_device, mm_encoder_outputs={"image": features}, use_cache=False)
        return states[-1]

    def _features(self, inputs: Inputs) -> Any:
        """As `generate` gets them."""
        wanted = inspect.signature(self.model.get_image_features).parameters
        arguments = {name: values.to(self.device) for name, values in inputs.items() if name in wanted}
        return self.model.get_image_features(**arguments, return_dict=True)
