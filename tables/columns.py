"""Which column is which: by an option, by a usual heading, or by what its cells hold."""

import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..support.errors import MemeError, first_few, option_of
from ..support.images import SUFFIXES
from .image_cells import first_image
from .image_files import ImageFinder, is_url, url_path
from .options import DataOptions
from .own_output import is_asked
from .splits import split_in
from .table import ImageRef, Table, cell_list, cell_text

USUAL_HEADINGS = {
    "id": ("id",),
    "image": ("image", "img", "image_path", "image_name", "file_name", "filename"),
    "text": ("text", "ocr", "sentence"),
    "label": ("label", "class", "category", "labels"),
    "caption": ("caption",),
    "coder": ("coder", "annotator", "rater", "coder_id", "annotator_id", "rater_id", "worker_id", "workerid"),
    "split": ("split",),
    "group": (),
}

LABEL_SHAPES = ("coder_column", "votes", "multi_label", "label_separator", "label_position", "keep_label")
"""Options that mean nothing to a task with fixed labels."""

_SAMPLE_ROWS = 200
_FAR_FULLER = 2
_TEXT_HEADING = re.compile(r"(^|_)(texts?|ocr|captions?|transcri\w+|tweet|sentences?|title|headline|body)(_|$)")
_REMARK_HEADING = re.compile(r"note|remark|reason|rationale|explanation|justification|why")
_ABOUT_HEADING = re.compile(
    r"(^|_)(id|labels?|class|category|tags?|template|topic|source|user(name)?|author|name|location|date|time(stamp)?|at)(_|$)"
)
"""Facts about a meme, which can run to several words without being its text."""
_IMAGE_HEADING = re.compile(r"image|img|photo|picture")
_ID_HEADING = re.compile(r"(^|_)id(_|$)")
_SPLIT_HEADING = re.compile(r"split|set$|partition|fold|phase|usage|stage")
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?e\+\d\d", re.IGNORECASE)
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|[^\W\d_]\S*")
"""Thai, Chinese and Japanese put no spaces between words."""


class ColumnError(MemeError):
    """The table can be read, but not without knowing more about its columns."""


@dataclass
class ColumnChooser:
    table: Table
    finder: ImageFinder
    split: str = ""
    given: DataOptions = field(default_factory=DataOptions)
    """What the user asks for now, which must be there."""
    preferred: DataOptions = field(default_factory=DataOptions)
    """What a model remembers, or the training table had, which is taken if it is there."""
    passed_over: Collection[str] = ()
    """Columns that the training table has but does not use, so that no other table takes one for its label."""

    def choose(self, role: str, guess: Callable[[], str | None] | None = None) -> str:
        """The heading of the column with this role, or "" for none."""
        given, preferred = getattr(self.given, f"{role}_column"), getattr(self.preferred, f"{role}_column")
        if given:
            return self._heading(self.table.require(given, f"--{role}-column"))
        if "" in (given, preferred):
            return ""
        column = preferred and self.table.named(preferred)
        return self._heading(column or (guess() if guess else self.table.find(*USUAL_HEADINGS[role])))

    def common(self) -> DataOptions:
        """The options with the columns that any task may have."""
        options = self.preferred.updated(self.given)
        return replace(options, split_column=self.choose("split", self._split), group_column=self.choose("group"))

    def plain_table(self) -> DataOptions:
        """The options with every column of a user's own table."""
        options = replace(self.common(), id_column=self.choose("id", self._id), label_column=self.labels())
        options = replace(
            options,
            coder_column=self.choose("coder", lambda: coder_column(self.table)) if options.label_columns else "",
        )
        options = replace(options, image_column=self.choose("image", lambda: self.image(options)))
        options = replace(options, caption_column=self.choose("caption"))
        text = self.choose("text", lambda: self._text(options))
        caption = "" if text == options.caption_column else options.caption_column
        if not (text or caption or options.image_column):
            raise ColumnError(
                f"{self.table.source} has the columns {first_few(self.table.headings.values(), 12)}, but none holds "
                "text or names images. Name yours with --text-column, --image-column and --label-column."
            )
        return replace(options, text_column=text, caption_column=caption)

    def labels(self, usual: Sequence[str] = USUAL_HEADINGS["label"]) -> tuple[str, ...]:
        given = self.given.label_columns
        if given and (self.split in ("train", "val") or any(map(self.table.named, given))):
            return tuple(self._heading(self.table.require(name, "--label-column")) for name in given)
        options = self.preferred.updated(self.given)
        wanted = [self.table.named(name) for name in options.label_columns]
        if wanted and all(wanted):
            return tuple(map(self._heading, wanted))
        if given or options.label_column == "":
            return ()
        usual = [] if wanted else [name for name in usual if name not in self.passed_over]
        marked = self.table.label_columns if len(self.table.label_columns) == 1 else []
        column = self.table.find(*usual, *marked)
        # Label Studio keeps the blank `label` that it was given, and puts its answers beside it.
        answers = filled_columns(self.table, answer_columns(self.table)) if self.table.find("annotator") else []
        if column and len(answers) == 1 and not filled_columns(self.table, [column]):
            column = answers[0]
        return (self._heading(column),) if column else ()

    def refuse(self, task: str, *names: str) -> None:
        """Stops at options that this task has no use for."""
        for name in names:
            if getattr(self.given, name) is not None:
                raise MemeError(
                    f"{option_of(name)} does not apply to {self.table.source}, which holds {task} data. "
                    "Drop it, or add --task classify to read the file as a plain table."
                )

    def image(self, options: DataOptions) -> str | None:
        """Files come before URLs, so that a data set which was downloaded is read from the disk."""
        usual = self.table.find(*USUAL_HEADINGS["image"])
        names_files = usual and not self._mostly_images(usual, is_url)
        if usual and names_files and len(self._sample(usual)) > min(len(self.table.lines), _SAMPLE_ROWS) / 2:
            return usual
        free = self._free(replace(options, id_column=None))
        named = [column for column in free if self._mostly_images(column, _is_image_name)]
        if usual and names_files and usual in self._fullest([usual, *named]):
            return usual
        if named or (named := self._naming_files(free, options)):
            return self._only_image_column(named)
        linked = [column for column in free if self._mostly_images(column, is_url) and self._links_to_images(column)]
        return usual or (self._only_image_column(linked) if linked else None)

    def has_images(self) -> bool:
        try:
            return self.image(DataOptions()) is not None
        except ColumnError:
            return True

    def has_text(self) -> bool:
        """Whether the column that the user names is here, or else any that could be the text."""
        if self.given.text_column is not None:
            return bool(self.table.named(self.given.text_column))
        usual = filled_columns(self.table, [*USUAL_HEADINGS["text"], *USUAL_HEADINGS["caption"]])
        return bool(usual) or not all(map(_REMARK_HEADING.search, self.prose(DataOptions())))

    def prose(self, options: DataOptions) -> list[str]:
        if is_asked(self.table):  # Its prose is the model's, which new memes lack.
            return []
        return [column for column in self._free(options) if self._is_prose(column)]

    def label_candidates(self, options: DataOptions) -> list[str]:
        """Headings, each with a few of its values, of the free columns whose values repeat."""
        candidates = []
        for column in self._free(options):
            values = self._sample(column)
            distinct = list(dict.fromkeys(values))
            if 1 < len(distinct) < max(3, 0.6 * len(values)) or any(map(cell_list, values[:5])):
                candidates.append(f"`{self._heading(column)}` ({first_few((value[:30] for value in distinct), 3)})")
        return candidates

    def _heading(self, column: str | None) -> str:
        return self.table.headings[column] if column else ""

    def _free(self, options: DataOptions) -> list[str]:
        taken = {self.table.named(heading) for heading in options.headings}
        return [column for column in self.table.columns if column not in taken]

    def _sample(self, column: str) -> list[str]:
        """Some of the column's filled cells."""
        return _texts(self.table.values(column, _SAMPLE_ROWS))

    def _images(self, column: str) -> list[Any]:
        """Some of the column's cells, each read as the name of an image."""
        return [first_image(cell) for cell in self.table.values(column, _SAMPLE_ROWS)]

    def _mostly(self, column: str, test: Callable[[str], object]) -> bool:
        return _most_pass(self._sample(column), test)

    def _mostly_images(self, column: str, test: Callable[[str], object]) -> bool:
        return _most_pass(_texts(self._images(column)), test)

    def _id(self) -> str | None:
        column = self.table.find(*USUAL_HEADINGS["id"])
        rounded = [cell for cell in self.table.values(column) if is_rounded(cell)] if column else []
        if len(set(rounded)) == len(rounded):
            return column
        self.table.notes.append(f"a spreadsheet has rounded ids, as in {rounded[0]}, so the rows are numbered instead")
        return None

    def _split(self) -> str | None:
        named = [column for column in self.table.columns if _SPLIT_HEADING.search(column)]
        fitting = [column for column in named if self._mostly(column, lambda cell: len(cell) < 30 and split_in(cell))]
        return self.table.find("split", *fitting)

    def _naming_files(self, free: list[str], options: DataOptions) -> list[str]:
        """Columns of embedded images, else those whose cells find files, as an id does that lacks only `.jpg`."""
        embedded = [column for column in free if any(isinstance(cell, ImageRef) for cell in self._images(column))]
        if embedded or not self.finder.has_images:
            return embedded
        found = []
        for column in free:
            values = _texts(self._images(column))
            names = list(dict.fromkeys(values))
            may_repeat = _ID_HEADING.search(column) or options.coder_column
            # Labels 0 and 1 would find 0.png and 1.png.
            if len(names) > len(values) * (0.1 if may_repeat else 0.8) and self.finder.holds(names, self.table.path):
                found.append(column)
        for column in [column for column in found if self.finder.is_shared and self._mostly(column, _is_row_number)]:
            found.remove(column)
            heading = self._heading(column)
            self.finder.hints.append(
                f'images named like `{heading}` (if they belong to it, add --image-column "{heading}")'
            )
        return [column for column in found if not column.startswith("unnamed_")] or found

    def _links_to_images(self, column: str) -> bool:
        is_named_so = bool(_IMAGE_HEADING.search(column))
        return is_named_so or self._mostly_images(column, lambda url: _is_image_name(url_path(url)))

    def _fullest(self, columns: list[str]) -> list[str]:
        """Without those that few rows use, as a chat's export has for its stickers and videos."""
        filled = {column: len(self._sample(column)) for column in columns}
        return [column for column in columns if filled[column] * _FAR_FULLER > max(filled.values())] or columns

    def _only_image_column(self, columns: list[str]) -> str:
        """Of a file's name and its path, the path."""
        columns = self._fullest(columns)
        files = {tuple(posixpath.basename(name) for name in self._sample(column)) for column in columns}
        if len(files) > 1:
            raise self._ask("name images", "image", columns)
        return max(columns, key=lambda column: sum(map(len, self._sample(column))))

    def _text(self, options: DataOptions) -> str | None:
        free = self._free(options)
        if usual := next((name for name in USUAL_HEADINGS["text"] if name in free), None):
            return usual
        if options.caption_column and not self.given.caption_column:
            return self.table.named(options.caption_column)
        return self.only_prose(options) or self.table.named(options.caption_column)

    def only_prose(self, options: DataOptions) -> str | None:
        prose = self.prose(options)
        # A coder's note on the label would give the label away.
        if len(prose) > 1 or any(map(_REMARK_HEADING.search, prose)):
            raise self._ask("could be the text", "text", prose)
        return prose[0] if prose else None

    def _is_prose(self, column: str) -> bool:
        cells = self.table.values(column, _SAMPLE_ROWS)
        values = [cell.strip() for cell in cells if isinstance(cell, str) and cell.strip()]
        if not values or self._mostly(column, lambda cell: _is_image_name(cell) or cell_list(cell) is not None):
            return False
        words = sum(len(_WORD.findall(value)) for value in values) / len(values)
        distinct = len(set(values))
        if _ABOUT_HEADING.search(column) and not (_TEXT_HEADING.search(column) and words >= 4):
            return False
        if _TEXT_HEADING.search(column):
            return words >= 2 or (words >= 1 and distinct > len(values) / 2 and not self._mostly(column, is_url))
        return words >= 3 and distinct > min(30, len(values) / 2) and len(values) >= len(cells) / 2

    def _ask(self, what: str, role: str, columns: list[str]) -> ColumnError:
        headings = [self._heading(column) for column in columns]
        listed = " and ".join(f"`{heading}`" for heading in headings)
        return ColumnError(
            f"{self.table.source}: {listed} {what}. Choose with --{role}-column, "
            f'as in --{role}-column "{headings[0]}", or go without by --{role}-column "".'
        )


def answer_columns(table: Table) -> list[str]:
    """Where Label Studio puts its answers: under the question's name, which in its templates is `choice`."""
    return table.label_columns or [name for name in table.columns if name == "choice"]


def usual_label_columns(table: Table) -> list[str]:
    return list(dict.fromkeys([*filter(table.find, USUAL_HEADINGS["label"]), *answer_columns(table)]))


def filled_columns(table: Table, columns: Sequence[str]) -> list[str]:
    """Those of `columns` that the table has, with anything in them."""
    present = filter(table.find, columns)
    return [column for column in present if any(cell_text(cell).strip() for cell in table.values(column))]


def coder_column(table: Table) -> str | None:
    """Label Studio keeps the blank `coder` that it was given, and names its own in `annotator`."""
    usual = [name for name in USUAL_HEADINGS["coder"] if name in table.headings]
    return max(usual, key=lambda name: sum(bool(cell_text(cell).strip()) for cell in table.values(name)), default=None)


def is_rounded(cell: object) -> bool:
    """Whether it is a long number as a spreadsheet saves one, such as 1,24568E+18."""
    return isinstance(cell, str) and bool(_ROUNDED_NUMBER.fullmatch(cell.strip()))


def _texts(cells: list[Any]) -> list[str]:
    texts = (cell.name if isinstance(cell, ImageRef) else cell_text(cell).strip() for cell in cells)
    return [text for text in texts if text]


def _most_pass(texts: list[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(text)) for text in texts) > len(texts) / 2


def _is_row_number(text: str) -> bool:
    """Any table has these, so they do not show that 1.png is this one's."""
    return text.isdigit() and len(text) < 6


def _is_image_name(text: str) -> bool:
    return text.lower().endswith(SUFFIXES) and not is_url(text)
