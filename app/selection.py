"""From the view that an address holds to the memes that it shows."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..pages.cards import GROUP_EXAMPLES, GROUP_KINDS, PAGE_SIZE, Verdict
from ..study.search import best_first
from ..support.errors import check_choice
from ..tables.writing import as_columns, csv_of_columns, free_heading
from ..tasks.folds import first_of_each
from .columns import LIST_SEPARATOR
from .snapshot import Snapshot

LabelsOf = Callable[[int], list[str] | None]
"""The labels that people gave a row, if any."""


class PageQuery(BaseModel):
    """Further settings are filters on columns, such as `is.source` or `from.date`."""

    model_config = ConfigDict(extra="allow")

    q: str = Field("", max_length=1000)
    like: str = ""
    top: int = Field(300, ge=0)
    words: str = ""
    entity: str = ""
    label: str = ""
    least: float = Field(0, ge=0, le=100)
    group: str = ""
    mine: str = ""
    tab: str = ""
    page: int = 1
    meme: str = ""


class Selection:
    def __init__(self, snapshot: Snapshot, view: PageQuery, labels_of: LabelsOf) -> None:
        self.snapshot = snapshot
        self.view = view
        self.labels_of = labels_of
        self.notes: list[str] = []
        self.scores: np.ndarray | None = None
        self.verdicts = np.zeros(0, bool)
        """(verdicts,): which of the model's answers pass the filters."""
        self.why_empty = ""
        """Where "Nothing matches" would be untrue."""
        self.passing = self._filtered()
        """The rows that pass the filters. Only these can be counted, since a search just ranks them."""
        self.rows = self._ranked(self.passing)
        """The rows that are shown, in order."""

    def _filtered(self) -> np.ndarray:
        snapshot, view = self.snapshot, self.view
        passes = self._by_answers()
        if view.words.strip():
            passes &= snapshot.with_words(view.words)
            self._note_uncaptioned()
        for setting, wanted in (view.model_extra or {}).items():
            test, _, heading = setting.partition(".")
            passes &= snapshot.columns[check_choice("column", heading or setting, snapshot.columns)].passing(
                test, wanted
            )
        rows = self._members() if view.group else np.arange(len(snapshot))
        rows = rows[passes[rows]]
        if view.mine:
            return np.array([row for row in rows.tolist() if view.mine in (self.labels_of(row) or ())], int)
        return rows

    def _note_uncaptioned(self) -> None:
        count = self.snapshot.uncaptioned
        if count == len(self.snapshot):
            self.why_empty = "No captions have been read"
        if count:
            advice = "" if self.snapshot.data.schema.options.ocr else " `meme open --ocr` reads them from the pictures."
            self.notes.append(f"Memes without a caption ({count:,}) cannot be found by their words.{advice}")

    def _by_answers(self) -> np.ndarray:
        answers, view = self.snapshot.answers, self.view
        is_asked = bool(view.entity or view.label or view.least)
        passes = np.full(len(self.snapshot), not is_asked)
        if answers:
            self.verdicts = answers.passing(view.entity, view.label, view.least)
            passes[answers.row[self.verdicts]] = True
        elif is_asked:
            self.why_empty = "No model has answered yet"
        return passes

    def _members(self) -> np.ndarray:
        grouping = self.snapshot.groupings.get(self.view.group.partition(" ")[0])
        groups = grouping.groups if grouping else []
        for group in groups:
            if group.key == self.view.group:
                self.notes.append(group.words and f"Telling words: {group.words}.")
                return np.asarray(group.members)
        return np.zeros(0, int)

    def _ranked(self, rows: np.ndarray) -> np.ndarray:
        search, view = self.snapshot.search, self.view
        if not (view.q.strip() or view.like):
            return rows
        if search is None:
            self.notes.append("The search starts as soon as the first memes are encoded.")
            self.why_empty = "Not encoded yet"
            return rows[:0]
        self.scores = scores = search(view.q, row=self.snapshot.row(view.like) if view.like else None)
        searched = np.isfinite(scores[rows]).sum()
        if searched:
            self.notes.append(f"The best matches of {searched:,} come first. Later ones may be far off.")
        elif len(rows):
            self.why_empty = "Not encoded yet"
        if searched < len(rows):
            self.notes.append(f"Another {len(rows) - searched:,} could not be compared, as they are not encoded.")
        return rows[best_first(scores[rows], view.top or None)]

    def page(self) -> dict[str, Any]:
        """One page of cards or of groups, and the summary of all pages."""
        snapshot, view = self.snapshot, self.view
        lists_groups = view.tab in GROUP_KINDS
        if (lists_groups or view.group) and not snapshot.groupings:
            self.why_empty = "The groups have not been found yet"
        entries = self._groups_by_matches() if lists_groups else self._folded(self.rows, view.group.partition(" ")[0])
        page = max(1, min(view.page, math.ceil(len(entries) / PAGE_SIZE)))
        shown = entries[(page - 1) * PAGE_SIZE : page * PAGE_SIZE].tolist()
        listed = {"groups": self._group_tiles(shown)} if lists_groups else {"cards": list(map(self._card, shown))}
        summary = snapshot.answers and snapshot.answers.summary(self.verdicts & self._is_shown[snapshot.answers.row])
        note = " ".join(filter(None, self.notes))
        return {
            "total": len(entries),
            "page": page,
            "summary": summary,
            "note": note,
            "whyEmpty": self.why_empty,
            **listed,
        }

    @functools.cached_property
    def _is_shown(self) -> np.ndarray:
        return self._flags(self.rows)

    @functools.cached_property
    def _passes(self) -> np.ndarray:
        return self._flags(self.passing)

    def _flags(self, rows: np.ndarray) -> np.ndarray:
        flags = np.zeros(len(self.snapshot), bool)
        flags[rows] = True
        return flags

    def _folded(self, rows: np.ndarray, kind: str) -> np.ndarray:
        """For templates, the first of `rows` with each wording. Other kinds of group show them all."""
        if kind != "template" or not len(rows):
            return rows
        return rows[first_of_each(self.snapshot.groupings["repost"].place[rows])]

    def _card(self, row: int) -> dict[str, Any]:
        card = self.snapshot.card_json(row)
        labels = LIST_SEPARATOR.join(self.labels_of(row) or ())
        # The table's own label is among the fields already.
        if labels and all(labels != value for _, value in card["fields"]):
            card["fields"].insert(0, ("labelled", labels))
        if self.view.group.startswith("template ") and (reposts := self.snapshot.groupings["repost"].group_of(row)):
            card["folded"] = {"key": reposts.key, "count": len(reposts.members) - 1}
        return card

    def _groups_by_matches(self) -> np.ndarray:
        """The places of the groups that have a meme among `rows`, the fullest first."""
        grouping = self.snapshot.groupings.get(self.view.tab)
        places = grouping.place[self._folded(self.rows, self.view.tab)] if grouping else self.rows[:0]
        matches = np.bincount(places[places >= 0])
        return np.argsort(-matches, kind="stable")[: np.count_nonzero(matches)]

    def _group_tiles(self, places: list[int]) -> list[dict[str, Any]]:
        tiles = []
        for place in places:
            group = self.snapshot.groupings[self.view.tab].groups[place]
            members = np.asarray(group.members)
            whole, passing, shown = (
                self._folded(rows, group.kind)
                for rows in (members, members[self._passes[members]], members[self._is_shown[members]])
            )
            examples = [self.snapshot.card_json(row) for row in shown[:GROUP_EXAMPLES].tolist()]
            sizes = {"size": len(whole), "matching": len(passing)}
            tiles.append({"key": group.key, "words": group.words, "examples": examples, **sizes})
        return tiles

    def table(self) -> str:
        """All pages as CSV: a line for each answer that passes the filters, or for a meme that has none."""
        rows = self._listed_members() if self.view.tab in GROUP_KINDS else self.rows.tolist()
        return csv_of_columns(as_columns([record for row in rows for record in self._records(row)]))

    def _listed_members(self) -> list[int]:
        """Group by group, the memes that its tile counts."""
        groups = (self.snapshot.groupings[self.view.tab].groups[place] for place in self._groups_by_matches())
        return [row for group in groups for row in group.members if self._passes[row]]

    def _records(self, row: int) -> list[dict[str, Any]]:
        snapshot, card = self.snapshot, self.snapshot.card(row)
        images = {name: ref and ref.name for name, ref in snapshot.data.items[row].images.items()}
        found: dict[str, Any] = {"id": card.id, **images, "text": card.text}
        if self.scores is not None:
            found["score"] = round(float(self.scores[row]), 4) if np.isfinite(self.scores[row]) else None
        for kind, grouping in snapshot.groupings.items():
            group = grouping.group_of(row)
            found[kind] = group and group.name
            if kind == "theme":
                found["theme_name"] = group and group.words
        if (labels := self.labels_of(row)) is not None:
            found["labelled"] = LIST_SEPARATOR.join(labels)

        verdicts = snapshot.answers.among(row, self.verdicts) if snapshot.answers else []
        records = [found | cells for cells in _answer_cells(verdicts)]
        ours = [*found, "labelled", *(["entity", "as_written", "predicted", "confidence"] if snapshot.answers else [])]
        theirs = {free_heading(heading, ours): cell for heading, cell in card.fields.items()}
        return [record | theirs for record in records or [found]]


def _answer_cells(verdicts: Sequence[Verdict]) -> list[dict[str, Any]]:
    """One for each entity and label, however many of its names the meme has, as in the summary."""
    alike: dict[tuple[str, str], list[Verdict]] = {}
    for verdict in verdicts:
        alike.setdefault((verdict.entity, verdict.label), []).append(verdict)
    return [
        ({"entity": entity, "as_written": LIST_SEPARATOR.join(each.name for each in own)} if entity else {})
        | {"predicted": label, "confidence": max(each.p for each in own)}
        for (entity, label), own in alike.items()
    ]
