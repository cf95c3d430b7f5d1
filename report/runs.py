"""`meme report`: comparing runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..artifacts.run import Run, check_comparable, find_runs
from ..cache import Cache
from ..featurize.catalog import PinnedEncoder
from ..heads.bridge import open_data, with_cached_ocr
from ..pages.pictures import thumbnails
from ..support.console import say
from ..support.errors import MemeError
from ..support.files import StrPath, check_output_file, check_vacant, content_key, write_atomically
from ..tasks import TASKS, Dataset
from .gallery import shown_text
from .html import render
from .statistics import Group, compare, group_runs, validation_answers
from .tables import FORMATS, comparison_table, per_class_table

if TYPE_CHECKING:
    from .plots import Picture

_MISTAKES = 24
_FREQUENT = 30


def report(
    runs: Sequence[StrPath],
    out: StrPath | None = None,
    *,
    data: StrPath | None = None,
    plots: StrPath | None = None,
    cache: StrPath | None = None,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Writes `out` by its extension, and PNG files into `plots`. `data` says where the runs' data now is."""
    suffix = Path(out).suffix.lower() if out else ""
    if out:
        check_output_file(Path(out), overwrite, (".html", *FORMATS))
    if plots:
        check_vacant(Path(plots), overwrite)
    found = find_runs(runs)
    check_comparable(found, same_labels=False)
    groups = group_runs(found)
    # Scores over different labels do not compete, so each labelling is ranked by itself, the finest first.
    labellings = sorted({group.runs[0].manifest.schema.labels for group in groups}, key=len, reverse=True)
    sections = [[group for group in groups if group.runs[0].manifest.schema.labels == labels] for labels in labellings]
    compared = [compare(section) for section in sections]
    rows = [row for section in compared for row in section]
    if out and suffix in FORMATS:
        write_atomically(Path(out), FORMATS[suffix](comparison_table(rows, ("precision", "recall", "f1"))))
    if suffix == ".html" or plots:
        leading, opened = sections[0], Cache(cache)
        best = next((group for group in leading if group.runs[0].manifest.kind == "ensemble"), leading[0])
        dataset = _reopen(best.runs[0], data, opened)
        pictures = _pictures(leading, dataset, opened)
        for picture in pictures if plots else ():
            write_atomically(Path(plots or "", f"{picture.name}.png"), picture.png)
        if out and suffix == ".html":
            write_atomically(Path(out), _page(best, compared, groups, pictures, dataset))
    return rows


def _page(
    best: Group,
    compared: list[list[dict[str, Any]]],
    groups: list[Group],
    pictures: "list[Picture]",
    data: Dataset | None,
) -> str:
    headline = next(row for row in compared[0] if row["name"] == best.name)
    return render(
        "runs.html",
        title="Results",
        caveat=TASKS[best.runs[0].manifest.schema.task].caveat,
        headline=headline,
        comparisons=[comparison_table(rows) for rows in compared],
        per_class=per_class_table([row for rows in compared for row in rows]),
        pictures=pictures,
        rules=[(group.name, group.runs[0].manifest.notes) for group in groups if group.runs[0].manifest.notes],
        mistakes=_mistakes(best.runs[0], data) if data else None,
    )


def _reopen(run: Run, path: StrPath | None, cache: Cache) -> Dataset | None:
    try:
        data = with_cached_ocr(*open_data(path or run.manifest.data["path"], cache, schema=run.manifest.schema))
        if not set(run.held_out()[0].id) <= set(data.ids):
            raise MemeError(f"{data.path} lacks examples that the runs were trained with.")
    except MemeError as error:
        if path:
            raise
        say(f"The report leaves out mistakes and entities. {error} Point at the data with --data.")
        return None
    return data


def _pictures(groups: list[Group], data: Dataset | None, cache: Cache) -> "list[Picture]":
    from . import plots

    manifest = groups[0].runs[0].manifest
    labels, pictures = manifest.schema.labels, [plots.learning_curves(groups)]
    if len(labels) <= plots.MOST_CLASSES:
        counts = np.array(manifest.data["class_counts"])
        pictures = [plots.confusions(groups, labels), *pictures, plots.schedules(labels, counts)]
        if data and (entities := _frequent_entities(groups, data, cache)):
            pictures.append(plots.entity_map(*entities, counts / counts.sum(), labels))
    return [picture for picture in pictures if picture]


def _frequent_entities(
    groups: list[Group], data: Dataset, cache: Cache
) -> tuple[list[str], np.ndarray, np.ndarray] | None:
    """Those seen more than 30 times, or the 16 most frequent, with their vectors and their counts by class."""
    train = data.rows("train").tolist() if data.task.names_entities else []
    queries, counts = data.queries, {}
    for row in (row for row in train if queries[row].strip()):
        counts.setdefault(queries[row], np.zeros(len(data.schema.labels)))[data.y[row]] += 1
    ranked = sorted(counts, key=lambda name: -counts[name].sum())
    names = [name for place, name in enumerate(ranked) if place < 16 or counts[name].sum() > _FREQUENT]
    keys = [content_key(name) for name in names]
    runs = [run for group in groups for run in (group.runs[0], *group.runs[0].members)]
    for encoder in (PinnedEncoder.from_json(encoder) for run in runs for encoder in run.manifest.encoders):
        if len(names) > 2 and (store := cache.store(encoder.fingerprint, "text-pooled")).contains(keys).all():
            return names, np.array(store.read(keys), np.float32), np.array([counts[name] for name in names])
    return None


def _mistakes(run: Run, data: Dataset) -> list[dict[str, Any]]:
    examples, answers, probabilities = validation_answers(run)
    confidence, labels = probabilities[np.arange(len(answers)), answers], run.manifest.schema.labels
    wrong = np.flatnonzero(answers != examples.y)
    wrong = wrong[np.argsort(-confidence[wrong], kind="stable")]
    # Every answer gets its turn, or the commonest class would fill the page.
    turn = [int((answers[wrong[:place]] == answers[row]).sum()) for place, row in enumerate(wrong[:5000])]
    chosen = wrong[np.sort(np.argsort(turn, kind="stable")[:_MISTAKES])]
    wanted = set(examples.id[chosen])
    found = {
        e.id: (item, e)
        for item in sorted(data.items, key=lambda i: i.split == "val")
        for e in item.examples
        if e.id in wanted
    }
    pictures = thumbnails(ref.path for item, _ in found.values() for ref in item.images.values() if ref)
    return [
        {
            "id": item.id,
            "name": example.name,
            "text": shown_text(data, item.texts),
            "images": [pictures.get(ref.path) if ref else None for ref in item.images.values()],
            "label": labels[examples.y[row]],
            "answer": labels[answers[row]],
            "confidence": confidence[row],
        }
        for row in chosen
        for item, example in [found[str(examples.id[row])]]
    ]
