"""Label Studio's exports."""

import re
from typing import Any
from urllib.parse import unquote

_UPLOAD = re.compile(r"/?(?:data/)?upload/\d+/(?:[0-9a-f]{8}-)?(.+)")
_LOCAL_FILE = re.compile(r"/data/local-files/?\?d=(.+)")


def original_name(name: str) -> str:
    """An image's name before Label Studio stored it. Any other name is left as it is."""
    match = _UPLOAD.fullmatch(name) or _LOCAL_FILE.fullmatch(name)
    return unquote(match[1]) if match else name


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
