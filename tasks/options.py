"""How a data set is to be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DataOptions:
    """Column names and the metric, where the usual ones do not apply."""

    id_column: str | None = None
    image_column: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    caption_column: str | None = None
    metric: str | None = None
    ocr: bool | None = None
    """Whether to read empty OCR fields from the images."""
    language: str | None = None
    """The language of the text in the images."""
