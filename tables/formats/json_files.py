"""JSON and JSON Lines."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from ...support import limits
from ...support.errors import MemeError
from ..splits import split_in
from ..table import Table, normalise
from . import label_studio
from .grids import is_blank
from .text_files import check_line_lengths, read_text, split_lines, too_long

Record = dict[str, Any]
_CONTAINERS = (dict, list)


class NotATableError(MemeError):
    """Sound JSON of another kind, such as a program's settings."""


def read_json_lines(path: Path, text: str) -> Table:
    check_line_lengths(path, text)
    return table_from_records(path, _records_by_line(path, text))


def read_json(path: Path, text: str, known: Collection[str]) -> Table:
    """A record's number stands in for its line."""
    try:
        document = _parse(text, str(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return read_json_lines(path, text)
        raise _not_json(path, error) from error
    records = _records_in(path, document, known)
    for number, record in enumerate(records, 1):
        if any(isinstance(value, str) and len(value) > limits.LINE_CHARACTERS for value in record.values()):
            raise too_long(path, number)
    if not label_studio.is_export(records):
        return table_from_records(path, enumerate(records, 1))
    rows, questions = label_studio.flatten(records)
    table = table_from_records(path, rows)
    table.label_columns = [normalise(question) for question in questions]
    return table


def read_record(path: Path) -> Record:
    """The fields of a file that holds one object. Other JSON has none."""
    try:
        document = _parse(read_text(path), str(path))
    except json.JSONDecodeError as error:
        raise _not_json(path, error) from error
    return _flattened(document) if isinstance(document, dict) else {}


def _not_json(path: Path, error: json.JSONDecodeError) -> MemeError:
    return MemeError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).")


def table_from_records(path: Path, records: Iterable[tuple[int, Record]]) -> Table:
    names: dict[str, str] = {}
    table = Table(path, {}, [])
    for line, nested in records:
        record = _flattened(nested)
        for key in [key for key in record if key not in names]:
            names[key] = normalise(key) or f"unnamed_{len(names)}"
            table.headings.setdefault(names[key], str(key))
        cells = {names[key]: value for key, value in record.items()}
        if len(cells) < len(record):
            twins = [key for key in record if sum(names[other] == names[key] for other in record) > 1]
            raise MemeError(f"{path}, line {line}: the fields {' and '.join(twins)} have one name. Rename one.")
        if not is_blank(cells.values()):
            table.lines.append((line, [cells.get(column) for column in table.headings]))
    return table


def _flattened(record: Record) -> Record:
    """An object with text in it becomes columns, such as `data.text`."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict) and any(isinstance(inner, str) for inner in value.values()):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[key] = value
    return flat


def _records_by_line(path: Path, text: str) -> Iterator[tuple[int, Record]]:
    for line, content in enumerate(split_lines(text), 1):
        if not content.strip():
            continue
        try:
            record = _parse(content, f"{path}, line {line}")
        except json.JSONDecodeError as error:
            raise MemeError(f"{path}, line {line}: not valid JSON ({error}). Write one object a line.") from error
        if not isinstance(record, dict):
            raise MemeError(f"{path}, line {line}: not a JSON object. Write one object a line.")
        yield line, record


def _parse(text: str, source: str) -> Any:
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            # Half an emoji, left by a tool that cut the text, is not text that a tokenizer accepts.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        if not _deeper_than(value, limits.NESTING_DEPTH):
            return value
    except RecursionError:
        pass
    except json.JSONDecodeError:
        raise
    except ValueError as error:
        raise MemeError(f"{source}: not valid JSON ({error}).") from error
    raise MemeError(f"{source}: nested deeper than the limit of {limits.NESTING_DEPTH} levels.")


def _deeper_than(value: object, levels: int) -> bool:
    if not isinstance(value, _CONTAINERS):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(child, levels - 1) for child in children if isinstance(child, _CONTAINERS))


def _are_records(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, dict) for value in values)


def _records_in(path: Path, document: Any, known: Collection[str]) -> list[Record]:
    if _are_records(document):
        return document
    if isinstance(document, dict) and document:
        if messages := _telegram_messages(document):
            return messages
        has_headings = any(normalise(key) in known for key in document)
        if _are_records(list(document.values())):
            return _by_column(document) if has_headings else _by_key(document)
        lists = {key: value for key, value in document.items() if value and _are_records(value)}
        if len(lists) == 1:
            return next(iter(lists.values()))
        if lists and all(split_in(key) for key in lists):
            return [{"split": key, **record} for key, records in lists.items() for record in records]
        if has_headings and all(isinstance(value, list) for value in document.values()):
            return _by_column({key: dict(enumerate(values)) for key, values in document.items()})
    raise NotATableError(f"{path} holds no records. Expected an array of objects, or an object with one for each key.")


def _telegram_messages(account: Record) -> list[Record]:
    """The export of a whole account has a list for each chat, whose ids start afresh."""
    chats = account["chats"].get("list") if isinstance(account.get("chats"), dict) else None
    if not isinstance(chats, list) or not _are_records(chats):
        return []
    return [
        message | {"id": f"{chat.get('id')}/{message.get('id')}", "chat": chat.get("name")}
        for chat in chats
        if _are_records(chat.get("messages"))
        for message in chat["messages"]
    ]


def _by_column(columns: dict[str, dict[Any, Any]]) -> list[Record]:
    """What pandas writes by default: for each column, its cells by row."""
    rows = dict.fromkeys(row for cells in columns.values() for row in cells)
    return [{heading: cells.get(row) for heading, cells in columns.items()} for row in rows]


def _by_key(records: dict[str, Record]) -> list[Record]:
    has_ids = any(normalise(name) == "id" for name in next(iter(records.values())))
    return [{"key" if has_ids else "id": key, **record} for key, record in records.items()]
