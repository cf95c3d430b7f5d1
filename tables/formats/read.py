"""Which reader a table file needs."""

from collections.abc import Collection
from pathlib import Path

from ..table import Table
from .delimited import read_delimited
from .json_files import read_json, read_json_lines
from .parquet_files import read_parquet
from .text_files import check_first_line, read_text
from .workbooks import read_workbook

_TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
SUFFIXES = (*_TEXT_SUFFIXES, ".parquet", ".xlsx", ".xls", *(f"{suffix}.gz" for suffix in _TEXT_SUFFIXES))


def is_table(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def table_stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def read_tables(path: Path, known: Collection[str], encoding: str | None = None) -> list[Table]:
    """The file's table, or one for each visible sheet. `known` are headings by which the header is found."""
    name = path.name.lower().removesuffix(".gz")
    if name.endswith(".parquet"):
        return [read_parquet(path)]
    if name.endswith((".xlsx", ".xls")):
        return read_workbook(path, known)
    if name.endswith((".csv", ".tsv", ".jsonl", ".ndjson")):
        check_first_line(path)
    text = read_text(path, encoding)
    if name.endswith((".jsonl", ".ndjson")):
        return [read_json_lines(path, text)]
    # Shared tasks publish JSON and TSV alike as `.txt`.
    if name.endswith(".json") or (not is_table(name) and text[:1000].lstrip().startswith(("[", "{"))):
        return [read_json(path, text, known)]
    return [read_delimited(path, text, known)]


def read_table(path: Path, known: Collection[str], encoding: str | None = None) -> Table:
    """Of a workbook, the sheet with the most `known` headings."""
    return max(read_tables(path, known, encoding), key=lambda table: len(set(table.columns) & set(known)))
