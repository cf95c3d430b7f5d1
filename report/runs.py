"""`meme report`: comparing runs, and describing the model among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..artifacts.aligning import aligned
from ..artifacts.run import Run, find_runs
from ..featurize import Corpus
from ..pages.html import render
from ..pages.text_tables import FORMATS
from ..support.files import StrPath, check_vacant, write_atomically
from ..tables.label_store.files import check_output, check_spared
from ..tasks import DataOptions
from .card import card_of
from .chart_data import Charts, charts_of
from .exhibits import pictures_of
from .methods import methods
from .mistakes import confident_mistakes, data_tables, find_data
from .names import features_of, inputs_in_words
from .paper_table import paper_tables
from .score_tables import class_table, comparison_table, per_class_table, verdict
from .sources import bibtex_for, checkpoint_table, checkpoints_of
from .statistics import Configuration, by_labelling, compare, configurations_of
from .subject import Subject
from .summary import summary
from .wording import metric_meaning


def report(
    runs: Sequence[StrPath],
    out: StrPath | None = None,
    *,
    data: StrPath | None = None,
    plots: StrPath | None = None,
    card: StrPath | None = None,
    cache: StrPath | None = None,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> list[dict[str, Any]]:
    """Writes `out` by its extension, PNG and PDF files into `plots`, and the model card to `card`.

    `data` says where the runs' data now is.
    """
    if out:
        check_output(Path(out), overwrite, (".html", *FORMATS))
    if card:
        check_output(Path(card), overwrite, (".md",))
    if plots:
        check_vacant(Path(plots), overwrite)
    found = _Report(_sections(find_runs(runs)))
    is_page = out and Path(out).suffix.lower() == ".html"
    if out and not is_page and Path(out).exists():  # No data set is a page.
        check_spared(out, data_tables(found.subject.run, data, cache, options))
    if plots or is_page:
        found.corpus = find_data(found.subject.run, data, cache, options)
    if out:
        write_atomically(Path(out), found.document(Path(out)))
    if card:
        write_atomically(Path(card), card_of(found.subject))
    if plots:
        for image_format in ("png", "pdf"):
            for name, image in _plots(found.charts, image_format).items():
                write_atomically(Path(plots, f"{name}.{image_format}"), image)
    return found.rows


def write_report(runs: Sequence[Run], page: Path | None, corpus: Corpus) -> list[dict[str, Any]]:
    """For a caller that has the runs and their examples at hand. Without a `page`, the runs are only compared."""
    found = _Report(_sections(runs), corpus)
    if page:
        write_atomically(page, found.page())
    return found.rows


def _plots(charts: Charts, image_format: str) -> dict[str, bytes]:
    if not (charts.confusion or charts.curves or charts.schedules or charts.entities):
        return {}
    from .plots import drawn  # Matplotlib takes longer to import than all the rest takes to run.

    return drawn(charts, image_format)


@dataclass
class _Section:
    """Runs whose scores compete, and a row of `compare` for each."""

    configurations: list[Configuration]
    rows: list[dict[str, Any]]


def _sections(runs: Sequence[Run]) -> list[_Section]:
    labellings = by_labelling(configurations_of(runs))
    if len(labellings) > 1:
        aligned([configurations[0].runs[0] for configurations in labellings])  # Refuses runs over other data.
    return [_Section(configurations, compare(configurations)) for configurations in labellings]


@dataclass
class _Report:
    sections: list[_Section]
    corpus: Corpus | None = None
    """The examples that the runs were scored on, if they are at hand."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [row for section in self.sections for row in section.rows]

    @cached_property
    def subject(self) -> Subject:
        return Subject.among(self.sections[0].configurations, self.sections[0].rows)

    @cached_property
    def charts(self) -> Charts:
        return charts_of(self.subject, self.sections[0].configurations, self.corpus)

    def document(self, path: Path) -> str:
        suffix = path.suffix.lower()
        if suffix == ".html":
            return self.page()
        if suffix == ".tex":
            return paper_tables([section.rows for section in self.sections], path.stem)
        return FORMATS[suffix](comparison_table(self.rows, ("precision", "recall", "f1")))

    def page(self) -> str:
        subject, paragraphs = self.subject, methods(self.subject)
        configurations = [each for section in self.sections for each in section.configurations]
        mistakes = confident_mistakes(subject, self.corpus) if self.corpus else None
        return render(
            "report.html",
            title="Results",
            caveat=subject.caveat,
            subject=subject,
            summary=[*summary(subject), verdict(self.sections[0].rows)],
            metric_meaning=metric_meaning(subject.schema.metric),
            classes=class_table(subject.scores["per_class"]),
            comparisons=[(section.rows, comparison_table(section.rows)) for section in self.sections],
            verdict=verdict,
            configurations=configurations,
            inputs={each: inputs_in_words(features_of(each.manifest)) for each in configurations},
            per_class=per_class_table(self.rows),
            charts=self.charts,
            plots=_plots(replace(self.charts, confusion=None), "svg"),  # On the page, that is a table.
            mistakes=mistakes,
            pictures=pictures_of(mistakes or ()),
            methods=paragraphs,
            bibtex=bibtex_for(paragraphs),
            checkpoints=checkpoint_table(checkpoints_of(subject.parts)),
        )
