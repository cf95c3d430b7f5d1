"""A run loaded for use. It keeps its networks in memory between calls."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from PIL import Image

from ..artifacts.run import Run, single_run
from ..artifacts.saving import Trained
from ..cache import Cache
from ..featurize import Corpus
from ..featurize.catalog import absolute
from ..featurize.defaults import warn_of_languages
from ..featurize.engine.featurizer import Featurizer, Wanted
from ..featurize.fingerprint import PinnedEncoder
from ..featurize.image_text import wants_ocr
from ..featurize.inputs import reads_images
from ..featurize.lookup import lacking
from ..featurize.mixing import computed_in_fp32
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath
from ..tasks import TASKS, Dataset
from ..training.examples import filled_fields
from ..training.scores import is_better_than_guessing
from .answers import Prediction
from .bare import Propose, bare_dataset, predict_proposed, stored_proposer
from .loaded_runs import LoadedRun

ImageLike = StrPath | Image.Image


class Model:
    def __init__(
        self,
        model: StrPath | Run | Trained,
        cache: StrPath | None = None,
        device: str = "auto",
        keep_loaded: bool = True,
        ner: str | None = None,
        yes: bool = False,
    ) -> None:
        self.run = model if isinstance(model, Run | Trained) else single_run(model)
        self.schema = self.run.manifest.schema
        self.decision = self.run.manifest.decision
        self.task = TASKS.named(self.schema.task)
        self.featurizer = Featurizer(Cache(cache), device, keep_loaded, yes=yes)
        self.ner_checkpoint = absolute(ner) if ner else None
        self._root = LoadedRun(self.run, self.featurizer)
        self._parts = self._root.within()
        self._wanted = [wanted for part in self._parts for wanted in part.wanted]

    @property
    def labels(self) -> tuple[str, ...]:
        return self.schema.labels

    @cached_property
    def propose(self) -> Propose:
        """Every trained part has a proposer, and a head's file is the smallest."""
        trained = [part for part in self._parts if part.manifest.kind != "ensemble"]
        heads_first = sorted(trained, key=lambda part: part.manifest.kind != "head")
        return stored_proposer((part.run.weights() for part in heads_first), self.run.manifest)

    @cached_property
    def warning(self) -> str:
        """For whoever reads its answers. Empty for a model that is known to beat guessing."""
        if is_better_than_guessing(self.run):
            return ""
        return "No held-out score shows that this model is better than guessing. Do not rely on its answers."

    def __call__(
        self,
        images: ImageLike | Sequence[ImageLike],
        *,
        texts: Sequence[str] | None = None,
        entities: Sequence[str] = (),
        unsure_below: float = 0.0,
    ) -> list[dict[str, Any]]:
        """One answer for each image. Text is read from the image unless given, and entities are found in it."""
        listed = list(images) if isinstance(images, Sequence) and not isinstance(images, str) else [images]
        corpus = Corpus.of(bare_dataset(self.task, self.schema, listed, texts), self.featurizer, remembers=False)
        return self.predict_bare(corpus, entities, read_text=texts is None).records(unsure_below)

    def with_own_outside(self, corpus: Corpus) -> Corpus:
        """With just the answers and vectors that the model reads, under its names for them. It stops if one lacks."""
        records = self.run.manifest.outside
        if not (records or corpus.outside.kinds):
            return corpus
        return replace(corpus, outside=corpus.outside.as_trained(records))

    def check_entities(self, entities: Sequence[str]) -> None:
        if entities and not self.task.query:
            raise MemeError(f"--entity is for models of entity roles; this is a {self.task.name} model.")

    def predict_bare(
        self, corpus: Corpus, entities: Sequence[str] = (), allow_missing: bool = False, read_text: bool = True
    ) -> Prediction:
        """For images alone: their text is read, and where the task asks about names, names are proposed."""
        self.check_entities(entities)
        corpus = self.with_own_outside(corpus)
        corpus.files.settle_missing(corpus.data, allow_missing)
        if read_text and not corpus.data.has_sidecar_text and self.task.context in self.run.manifest.data.fields:
            say("No table gives the text, so it is read from the images (OCR).")
            corpus = corpus.with_ocr(allow_missing)
        if self.task.query:
            predict = partial(self._predict, allow_missing=allow_missing)
            return predict_proposed(corpus, entities, self.propose, self.ner_checkpoint, predict)
        return self._predict(corpus, allow_missing)

    def predict(self, corpus: Corpus, allow_missing: bool = False) -> Prediction:
        """Encodes what the cache lacks. The prediction's corpus has any texts and names that were found on the way."""
        if corpus.data.is_bare:
            return self.predict_bare(corpus, (), allow_missing)
        return self._predict(self.with_own_outside(corpus), allow_missing)

    def _predict(self, corpus: Corpus, allow_missing: bool) -> Prediction:
        corpus = self._complete(corpus, allow_missing)
        if not len(corpus):
            return Prediction(corpus, np.zeros((0, len(self.labels))), self.decision, None)
        corpus.outside.check_present(corpus.data)
        inputs, usable = self._as_in_training(corpus), {}
        # An encoder that is wanted with tokens comes last, so that the form that has them is kept.
        for encoder, tokens in sorted(dict.fromkeys(self._wanted), key=lambda wanted: wanted.tokens):
            usable[encoder] = self._usable(encoder, inputs, tokens)
        warn_of_languages(list(usable), inputs.data)
        self.featurizer.fill(
            inputs, [Wanted(usable[encoder], tokens) for encoder, tokens in self._wanted], allow_missing
        )
        encoders = [each for encoder in usable.values() for each in encoder.with_sources]
        retriever = next((encoder for encoder in encoders if "pair" in encoder.kind.reads), None)
        return Prediction(corpus, self._root.probabilities(inputs, usable), self.decision, retriever)

    def _as_in_training(self, corpus: Corpus) -> Corpus:
        """A model that was trained without text or without images gets blanks, whatever this data has."""
        data, learned = corpus.data, self.run.manifest.data.fields
        no_text = {name: "" for name in [self.task.context] if name not in learned}
        no_images = {name: None for name in data.images if name not in learned}
        if not no_text and not no_images:
            return corpus
        items = [replace(item, texts=item.texts | no_text, images={**item.images, **no_images}) for item in data.items]
        return corpus.with_data(replace(data, items=items))

    def _complete(self, corpus: Corpus, allow_missing: bool) -> Corpus:
        """Settles missing images and absent text."""
        data, trained_on = corpus.data, self.run.manifest.data
        reads_pixels = any(part.reads_pixels for part in self._parts)
        lacks_text = any(name in trained_on.fields and name not in data.texts for name in self.task.ocr_fields)
        needs_ocr = wants_ocr(data) or lacks_text
        unread = set() if any(part.features.reads_caption for part in self._parts) else {"caption"}
        had_images = any(name in trained_on.fields for name in self.task.ocr_fields.values())
        encodes_images = had_images and any(reads_images(encoder.kind) for encoder, _ in self._wanted)
        if reads_pixels or needs_ocr or encodes_images:
            corpus.files.settle_missing(data, allow_missing or trained_on.masked_images > 0, remember=True)
        else:
            unread.update(self.task.ocr_fields.values())
        if lacks_text and len(corpus):
            say(f"{data.path} has no text column, so the text is read from the images (OCR). --text-column names one.")
        if needs_ocr:
            corpus = corpus.with_ocr(allow_missing)
        absent = [name for name in trained_on.fields if name not in (*unread, *corpus.data.texts, *data.images)]
        if absent and len(corpus):
            raise MemeError(
                f"The model reads `{absent[0]}`, but {data.path} has no such column. Name it with --{absent[0]}-column."
            )
        if reads_pixels:
            corpus.files.check_pixels(data, allow_missing)
        self._note_unlike_training(corpus.data)
        return corpus

    def _note_unlike_training(self, data: Dataset) -> None:
        """Names the inputs that only one of training and this data has."""
        learned, given = self.run.manifest.data.fields, filled_fields(data)
        for name in given:
            if name not in learned:
                say(f"The model was trained without `{name}`, so its answers make no use of that column.")
        if len(data.items) <= 1:  # A single meme may well have no words.
            return
        for name in (*self.task.ocr_fields, *data.images):
            if name in learned and name not in given:
                can_be_read = name in self.task.ocr_fields and not data.is_bare and not wants_ocr(data)
                advice = " --ocr reads it from the images." if can_be_read else ""
                say(f"The model reads `{name}`, which is blank in every row here.{advice}")

    def _usable(self, encoder: PinnedEncoder, corpus: Corpus, tokens: bool) -> PinnedEncoder:
        """The same weights, at a precision that this machine can run."""
        if not lacking(corpus, encoder, tokens):
            return encoder
        source = encoder.source and self._usable(encoder.source, corpus, True)
        encoder = replace(encoder, source=source, filled_with=None)
        if self._keeps_precision(encoder):
            return encoder
        say(f"{encoder.name} was encoded in {encoder.precision}, which is slow here; new data is encoded in fp32.")
        return computed_in_fp32(encoder)

    def _keeps_precision(self, encoder: PinnedEncoder) -> bool:
        engine, recipe = self.featurizer.engine, self.run.manifest.recipe
        if encoder.precision == "int8" and recipe and not recipe.get("precision"):
            return engine.runs_int8_layers()  # The preset took int8 only to save time, which a GPU does better.
        return engine.runs_quickly(encoder)


def load_model(
    path: StrPath, *, cache: StrPath | None = None, device: str = "auto", ner: str | None = None, yes: bool = False
) -> Model:
    """`ner` names another checkpoint for finding entities. `yes` lets the model download any checkpoint it names."""
    model = Model(path, cache, device, ner=ner, yes=yes)
    if model.warning:
        say(model.warning)
    return model
