"""The report's own templates, over the shared ones."""

from pathlib import Path
from typing import Any

from ..pages.html import render_file


def render(template: str, **values: Any) -> str:
    return render_file(Path(__file__).parent / "templates" / template, values)
