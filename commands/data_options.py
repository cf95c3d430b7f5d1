"""The options of every command that reads DATA."""

from typing import Any

from .arguments import option

_METRICS = "macro-f1, weighted-f1, micro-f1, accuracy, balanced-accuracy, auroc or average-precision."

DATA_OPTIONS = {
    **{
        f"{name}_column": (option(str | None, f"The {name} column's heading."), None)
        for name in ("id", "image", "text", "label", "caption")
    },
    "metric": (option(str | None, _METRICS), None),
    "ocr": (option(bool | None, "Read empty text fields from the images.", "--ocr"), None),
    "language": (option(str | None, "The language of the text in the images."), None),
}
"""By parameter name: its annotation and its default."""


def data_options(values: dict[str, Any]) -> Any:
    """The `DataOptions` for the values of `DATA_OPTIONS`."""
    from ..tasks.options import DataOptions

    return DataOptions(**values)
