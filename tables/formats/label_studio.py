"""Label Studio's exports."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from ...support.errors import MemeError

_UPLOAD = re.compile(r"/?(?:data/)?upload/\d+/(?:[0-9a-f]{8}-)?(.+)")
_LOCAL_FILE = re.compile(r"/data/local-files/?\?d=(.+)")


def local_path(name: str) -> str:
    """The path of a file that Label Studio served from the disk. Any other name is left as it is."""
    local = _LOCAL_FILE.fullmatch(name)
    return unquote(local[1]) if local else name


class OriginalNames:
    """Leads from an image's name in Label Studio back to the one that it had before, among the user's `files`."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = files

    def __call__(self, name: str) -> str:
        """Any other name is left as it is."""
        if not (upload := _UPLOAD.fullmatch(name)):
            return local_path(name)
        stored = unquote(upload[1])
        fitting = sorted(self._by_stored_name.get(stored, ()))
        if len(fitting) > 1:
            raise MemeError(
                f"Label Studio's image {name!r} could be {' or '.join(fitting)}. Write its own name into the export, "
                "or name the folder of Label Studio's uploads with --images."
            )
        return fitting[0] if fitting else stored

    @cached_property
    def _by_stored_name(self) -> dict[str, set[str]]:
        """An upload turns `my meme (1).jpg` into `my_meme_1.jpg`."""
        names = defaultdict(set)
        for name in map(os.path.basename, self._files):
            # A browser may send an accent as a mark of its own, which is then dropped.
            for form in ("NFC", "NFD"):
                spaceless = unicodedata.normalize(form, name).strip().replace(" ", "_")
                names[re.sub(r"[^\w.-]", "", spaceless)].add(name)
        return names


def is_export(records: list[dict[str, Any]]) -> bool:
    return bool(records) and all(
        isinstance(task.get("data"), dict) and isinstance(task.get("annotations"), list) for task in records
    )


def flatten(tasks: list[dict[str, Any]]) -> tuple[list[tuple[int, dict[str, Any]]], list[str]]:
    """A row for each annotation, as in the CSV export, and the names of the questions that offer choices."""
    rows = []
    questions: dict[str, None] = {}
    for number, task in enumerate(tasks, 1):
        done = [each for each in task["annotations"] if isinstance(each, dict) and not each.get("was_cancelled")]
        for annotation in done or [{}]:
            coder = annotation.get("completed_by")
            choices = _choices(annotation)
            questions |= dict.fromkeys(choices)
            row = {"id": task.get("id", number), **task["data"], **choices}
            rows.append((number, row | {"annotator": coder.get("id") if isinstance(coder, dict) else coder}))
    return rows, list(questions)


def _choices(annotation: dict[str, Any]) -> dict[str, Any]:
    results = [result for result in annotation.get("result") or [] if isinstance(result, dict)]
    return {
        str(result.get("from_name", "choice")): result["value"]["choices"]
        for result in results
        if isinstance(result.get("value"), dict) and "choices" in result["value"]
    }
