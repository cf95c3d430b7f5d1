"""The table of answers. `--answers` reads it, and it holds all that training on it takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..featurize import Corpus
from ..featurize.replies import ShownMeme
from ..outside.asked_lines import key_cell, key_column
from ..tables.splits import TRAIN, UNLABELLED
from ..tables.writing import Columns, as_columns, image_cell
from ..tasks.items import Item
from .choosing import BUILT_IN
from .prompt import CodebookPrompt
from .reading import GivenAnswer, ReadReply

_MOST_NOTE_CHARACTERS = 500
_DIGITS = 6


def answer_table(
    corpus: Corpus, rows: Sequence[tuple[Item, ShownMeme, ReadReply]], prompt: CodebookPrompt, model: str, folder: Path
) -> Columns:
    """`folder` is where the table will be."""
    path = prompt.codebook.path
    name = f"built-in {path.stem}" if path.parent == BUILT_IN else path.name
    codebook = f"{name}, version {prompt.digest[:8]}"
    has_splits = len(set(corpus.data.split_names) - {UNLABELLED}) > 1
    has_probabilities = any(answer.probabilities for *_, reading in rows for answer in reading.answers.values())
    records = [
        {
            **({} if prompt.per_entity else {"id": item.id}),
            **({"split": TRAIN if item.split == UNLABELLED else item.split} if has_splits else {}),
            **{
                field: ref and image_cell(ref, folder, ref.path in corpus.files.absent)
                for field, ref in item.images.items()
            },
            **item.texts,
            **_answer_cells(prompt, content, reading, has_probabilities),
            # Without a picture, these could only be made up.
            "transcription": _encodable(reading.transcription) if content.images else "",
            "description": _encodable(reading.description) if content.images else "",
            "status": reading.status,
            "note": _encodable(reading.note[:_MOST_NOTE_CHARACTERS]),
            "model": model,
            "served_as": reading.served_as,
            "asked_on": reading.day,
            "codebook": codebook,
            **{key_column(field): key_cell(_hash_of(content, field, corpus)) for field in item.images},
        }
        for item, content, reading in rows
    ]
    return as_columns(records)


def _hash_of(content: ShownMeme, field: str, corpus: Corpus) -> bytes | None:
    return corpus.files.file_hashes.get(content.images[field].path) if field in content.images else None


def _answer_cells(
    prompt: CodebookPrompt, content: ShownMeme, reading: ReadReply, has_probabilities: bool
) -> dict[str, Any]:
    classes, answers = list(prompt.codebook.classes), reading.answers
    if prompt.per_entity:
        parts = zip(prompt.parts(content.entities), content.entities, strict=True)
        by_name = {name: answers[part] for part, name in parts if part in answers}
        cells: dict[str, Any] = {role: [name for name in by_name if by_name[name].choice == role] for role in classes}
        known = {name: _by_class(answer, classes) for name, answer in by_name.items() if answer.probabilities}
        return cells | ({"probabilities": known} if has_probabilities else {})
    if prompt.codebook.several:
        cells = {"labels": [name for name in answers if answers[name].choice] if answers else None}
        found = {name: answer.probabilities[0] for name, answer in answers.items() if answer.probabilities}
        probabilities = {name: round(found[name], _DIGITS) for name in found} if len(found) == len(classes) else {}
    else:
        answer = answers.get(prompt.field)
        cells, probabilities = {"label": answer and answer.choice}, _by_class(answer, classes) if answer else {}
    return cells | {f"p_{name}": probabilities.get(name) for name in classes if has_probabilities}


def _by_class(answer: GivenAnswer, classes: Sequence[str]) -> dict[str, float]:
    return {name: round(value, _DIGITS) for name, value in zip(classes, answer.probabilities or (), strict=False)}


def _encodable(text: str) -> str:
    """JSON can spell half of a character, which no file can hold, and a NUL, which makes a table look binary."""
    return text.encode(errors="replace").decode().replace("\0", "")
