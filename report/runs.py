"""`meme report`: comparing runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..artifacts.aligning import aligned
from ..artifacts.run import Run, find_runs
from ..featurize import Corpus
from ..support.files import StrPath, check_output_file, check_vacant, content_key, write_atomically
from ..tasks import TASKS, DataOptions
from .html import render
from .mistakes import confident_mistakes, find_data
from .statistics import Configuration, by_labelling, compare, configurations_of
from .tables import FORMATS, comparison_table, per_class_table

if TYPE_CHECKING:
    from .plots import Picture

_FREQUENT = 30
_LEAST_ENTITIES = 16


def report(
    runs: Sequence[StrPath],
    out: StrPath | None = None,
    *,
    data: StrPath | None = None,
    plots: StrPath | None = None,
    cache: StrPath | None = None,
    overwrite: bool = False,
    options: DataOptions | None = None,
) -> list[dict[str, Any]]:
    """Writes `out` by its extension, and PNG files into `plots`. `data` says where the runs' data now is."""
    if out:
        check_output_file(Path(out), overwrite, (".html", *FORMATS))
    if plots:
        check_vacant(Path(plots), overwrite)
    found = find_runs(runs)
    shows_data = plots or (out and Path(out).suffix.lower() == ".html")
    corpus = find_data(found[0], data, cache, options) if shows_data else None
    return write_report(found, Path(out) if out else None, corpus, Path(plots) if plots else None)


def write_report(
    runs: Sequence[Run], out: Path | None, corpus: Corpus | None, plots: Path | None = None
) -> list[dict[str, Any]]:
    """`corpus` holds the examples that the runs were scored on, if they are at hand."""
    sections = by_labelling(configurations_of(runs))
    if len(sections) > 1:
        aligned([section[0].runs[0] for section in sections])
    compared = [compare(section) for section in sections]
    rows = [row for section in compared for row in section]
    suffix = out.suffix.lower() if out else ""
    if out and suffix in FORMATS:
        write_atomically(out, FORMATS[suffix](comparison_table(rows, ("precision", "recall", "f1"))))
    pictures = _pictures(sections[0], corpus) if suffix == ".html" or plots else []
    for picture in pictures:
        if plots:
            write_atomically(plots / f"{picture.name}.png", picture.png)
    if out and suffix == ".html":
        write_atomically(out, _page(sections, compared, pictures, corpus))
    return rows


def _page(
    sections: list[list[Configuration]],
    compared: list[list[dict[str, Any]]],
    pictures: "list[Picture]",
    corpus: Corpus | None,
) -> str:
    shipped = next((each for each in sections[0] if each.manifest.kind == "ensemble"), sections[0][0])
    return render(
        "runs.html",
        title="Results",
        caveat=TASKS.named(shipped.manifest.schema.task).caveat,
        headline=compared[0][sections[0].index(shipped)],
        comparisons=[comparison_table(rows) for rows in compared],
        per_class=per_class_table([row for rows in compared for row in rows]),
        pictures=pictures,
        rules=[(each.name, each.manifest.notes) for section in sections for each in section if each.manifest.notes],
        mistakes=confident_mistakes(shipped.runs[0], corpus) if corpus else None,
    )


def _pictures(configurations: list[Configuration], corpus: Corpus | None) -> "list[Picture]":
    from . import plots

    manifest = configurations[0].manifest
    labels, pictures = manifest.schema.labels, [plots.learning_curves(configurations)]
    if len(labels) <= plots.MOST_CLASSES and not manifest.schema.multi_label:
        counts = np.array(manifest.data.class_counts)
        pictures = [plots.confusions(configurations, labels), *pictures, plots.schedules(labels, counts)]
        if corpus and (entities := _frequent_entities(configurations, corpus)):
            pictures.append(plots.entity_map(*entities, counts / counts.sum(), labels))
    return [picture for picture in pictures if picture]


def _frequent_entities(
    configurations: list[Configuration], corpus: Corpus
) -> tuple[list[str], np.ndarray, np.ndarray] | None:
    """The names that training has most often, with their (names, width) vectors and (names, classes) counts."""
    data, counts = corpus.data, {}
    queries = data.queries
    for row in data.rows("train").tolist():
        if data.names[row].strip():
            counts[queries[row]] = counts.get(queries[row], 0) + data.targets.shares[row]
    ranked = sorted(counts, key=lambda name: (-counts[name].sum(), name))
    names = [name for place, name in enumerate(ranked) if place < _LEAST_ENTITIES or counts[name].sum() > _FREQUENT]
    keys = [content_key(name) for name in names]
    runs = [run for each in configurations for run in each.runs[0].within()]
    for encoder in (encoder for run in runs for encoder in run.manifest.encoders):
        store = corpus.cache.store(encoder.fingerprint, "text-pooled")
        if len(names) > 2 and store.contains(keys).all():
            return names, np.array(store.read(keys), np.float32), np.array([counts[name] for name in names])
    return None
