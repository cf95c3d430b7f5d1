"""A data set made from images alone: their text is read, and their entities are proposed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..featurize.catalog import EncoderSpec
from ..heads.bridge import ImageLedger, settle_missing
from ..support.errors import MemeError
from ..support.files import content_key
from ..support.images import SUFFIXES
from ..tasks import Dataset
from ..tasks.items import ImageRef, Item
from ..tasks.words import plain

if TYPE_CHECKING:
    from .model import Model


def find_images(path: Path) -> list[tuple[str, Path]]:
    """Each image with its name within the folder."""
    if path.is_file():
        return [(path.name, path)] if path.suffix.lower() in SUFFIXES else []
    found = ((file.relative_to(path).as_posix(), file) for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
    return sorted((name, file) for name, file in found if "/." not in f"/{name}" and file.is_file())


def bare_dataset(
    model: Model,
    files: Sequence[tuple[str, Path]],
    texts: Sequence[str] | None,
    entities: Sequence[str],
    allow_missing: bool,
) -> tuple[Dataset, ImageLedger]:
    task, featurizer = model.task, model.featurizer
    if entities and not task.names_entities:
        raise MemeError(f"--entity is for models of entity roles; this is a {task.name} model.")
    refs = [ImageRef(name, str(path.absolute())) for name, path in files]

    def items(captions: Sequence[str], names: Sequence[Sequence[str]]) -> list[Item]:
        made = [task.bare_item(ref.name, ref, *rest) for ref, *rest in zip(refs, captions, names, strict=True)]  # pyright: ignore[reportArgumentType]
        if None in made:
            raise MemeError(f"A {task.name} model cannot label a bare image. Give it a table.")
        return [item for item in made if item]

    given = items(texts or [""] * len(refs), [[""]] * len(refs))
    home = Path(refs[0].path).parent if refs else Path()
    from ..heads import bridge

    data = bridge.Dataset.of(Dataset(task, model.schema, home, given, {home: given}), featurizer, False)
    ledger = data.files
    data = settle_missing(data, ledger, allow_missing, remember=False)
    if texts is None and task.context in model.run.manifest.data["fields"]:
        data = featurizer.read_text(data, ledger, allow_missing)
    if not task.names_entities:
        return data, ledger
    proposed = _proposals(model, data, ledger)
    names = [list({plain(name): name for name in [*entities, *found]}.values()) for found in proposed]
    return data.with_data(replace(data.data, items=items(data.contexts, names))), ledger


def _proposals(model: Model, data: Dataset, ledger: ImageLedger) -> list[list[str]]:
    from .entities import propose

    encoder = model.featurizer.choose(EncoderSpec("ner", model.ner_checkpoint), data, False, None, "whole")
    model.featurizer.fill(data, ledger, [(encoder, False)], True)
    texts = [text for text in dict.fromkeys(data.contexts) if text.strip()]
    stored = ledger.cache.store(encoder.fingerprint, "text-names").read([content_key(text) for text in texts])
    found = {
        text: propose(text, json.loads(spans.tobytes()), model.known_names)
        for text, spans in zip(texts, stored, strict=True)
    }
    return [found.get(text, []) for text in data.contexts]
