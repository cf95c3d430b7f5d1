"""The audit as text, JSON, a page or a file of tables."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...pages.html import render
from ...pages.text_tables import FORMATS, TextTable, as_text, markdown_text, wrapped
from ...report.exhibits import pictures_of
from ...report.wording import sentences
from .check import Check

_MOST_ROWS_SHOWN = 12


def audit_json(checks: Sequence[Check]) -> dict[str, Any]:
    tables = [
        {"title": check.title, "header": check.header, "rows": check.rows, "note": check.note} for check in checks
    ]
    return {"findings": _findings(checks), "tables": tables}


def audit_text(checks: Sequence[Check]) -> str:
    """For a terminal, where what comes last is what stays in view."""
    tables = (f"{check.title}\n{as_text(check)}" for check in map(_shortened, checks) if check.rows)
    return "\n".join([*tables, "Findings", "\n\n".join(map(wrapped, _findings(checks).values()))])


def audit_document(checks: Sequence[Check], suffix: str) -> str:
    if suffix == ".json":
        return json.dumps(audit_json(checks), indent=1)
    if suffix == ".html":
        pictures = pictures_of(exhibit for check in checks for exhibit in check.exhibits)
        return render("audit.html", title="Audit", caveat="", checks=list(map(_shortened, checks)), pictures=pictures)
    tables = [f"{check.title}\n\n{FORMATS[suffix](check)}" for check in checks if check.rows]
    findings = _findings(checks)
    if suffix in (".md", ".txt"):
        opening = "".join(f"{(markdown_text if suffix == '.md' else wrapped)(text)}\n\n" for text in findings.values())
    else:
        opening = FORMATS[suffix](TextTable("", ["check", "finding"], [list(row) for row in findings.items()])) + "\n"
    return opening + "\n".join(tables)


def _findings(checks: Sequence[Check]) -> dict[str, str]:
    return {check.title: check.finding for check in checks if check.finding}


def _shortened(check: Check) -> Check:
    if not check.is_listing or len(check.rows) <= _MOST_ROWS_SHOWN:
        return check
    rest = f"These are the first {_MOST_ROWS_SHOWN} of {len(check.rows):,} rows. A .csv or .json audit has them all."
    return replace(check, rows=check.rows[:_MOST_ROWS_SHOWN], note=sentences(check.note, rest))
