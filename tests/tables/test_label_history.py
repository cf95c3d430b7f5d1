"""Whatever coders, commands and spreadsheets do in turn, the labels are what each person last said."""

import os
import random
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

import pytest
from samples import COLOURS, picture, read_csv, rewrite

from meme import study
from meme.featurize.corpus import Corpus
from meme.study.labels.coding import gather
from meme.study.labels.label_tables import LabelTables
from meme.study.labels.labelling import Labelling
from meme.study.labels.meme_keys import MemeKeys
from meme.study.memes import Memes
from meme.support.errors import MemeError
from meme.tables.label_store.history import History
from meme.tasks import DataOptions

pytestmark = pytest.mark.slow

TABLE = Path("memes.labels.csv")
CLASSES = [f"class {number}" for number in range(60)]
PICTURES = 14
NOBODY = ""


class Killed(BaseException):
    pass


def content(path):
    return Path(path).read_bytes()


class Study:
    """`said` is the plain dictionary: from a picture's bytes and a coder to the last label."""

    def __init__(self, seed, monkeypatch):
        self.random, self.monkeypatch = random.Random(seed), monkeypatch
        for number in range(PICTURES + 3):
            picture(Path(f"memes/{'ab'[number % 2]}/{number // 2}.png"), COLOURS[0], number % PICTURES, (8, 8))
        self.said, self.used, self.by_key = {}, {}, {}
        self.page = self.sheet = None
        self.start_page()
        self.page.set_classes(CLASSES, False)

    def new_label(self, meme):
        """One that the meme never had, so that no old label can pass for the right one."""
        used = self.used.setdefault(meme, set())
        used.add(label := self.random.choice([name for name in CLASSES if name not in used]))
        return label

    def start_page(self):
        """The page before it, if any, ends without warning."""
        self.page = Labelling(Corpus.open("memes"), TABLE, seed=self.random.randrange(1000))
        self.pictures = [content(image.path) for image in self.page.memes.images]
        self.by_key |= dict(zip(MemeKeys(self.page.memes).keys, self.pictures, strict=True))
        self.last_step = None

    def answer(self):
        if self.page.was_saved():
            self.page.keep_in_step(at_once=True)
        draw = self.page.next() if self.random.random() < 0.5 else None
        draw = draw or self.page.pick(self.random.randrange(len(self.pictures)))
        meme, coder = self.pictures[draw.row], self.random.choice(["Ann", "ann", "Bo"])
        before = {key: self.said.get(key) for key in ((meme, coder.lower()), (meme, NOBODY))}
        if not any(before.values()) and self.random.random() < 0.2:
            self.last_step = self.page.answer(draw, None, coder), before
            return
        self.said[meme, coder.lower()] = label = self.new_label(meme)
        self.said.pop((meme, NOBODY), None)
        self.last_step = self.page.answer(draw, [label], coder), before

    def undo(self):
        if self.last_step:
            answer, before = self.last_step
            self.page.undo(answer)
            self.said = {key: label for key, label in (self.said | before).items() if label}
            self.last_step = None

    def write_table(self):
        self.page.keep_in_step(at_once=True)

    def suggest(self):
        try:
            study.suggest("memes", 2, random=True)
        except MemeError as error:
            assert "drawn already" in str(error)
        self.page.keep_in_step(at_once=True)

    def open_sheet(self):
        if TABLE.exists():
            self.page.keep_in_step(at_once=True)
            self.sheet = read_csv(TABLE)

    def edit_and_save(self):
        """The spreadsheet stays open, and knows nothing of what has happened since."""
        if not self.sheet:
            return
        for row in self.random.sample(self.sheet, min(self.random.randrange(3), len(self.sheet))):
            meme = self.by_key[row["meme_key"]]
            is_taken = any(other["coder"] == "Cy" and other["meme_key"] == row["meme_key"] for other in self.sheet)
            if not (row["label"] or row["coder"] or is_taken) and self.random.random() < 0.5:
                row["coder"] = "Cy"
            self.said[meme, row["coder"].lower()] = row["label"] = self.new_label(meme)
            self.last_step = None
        self.random.choice(self.sheet)["note"] = str(self.random.random())
        self.random.shuffle(self.sheet)
        if len(self.sheet) > 1 and self.random.random() < 0.3:
            self.save()
            self.page.keep_in_step(at_once=True)
            self.sheet.pop()
        self.save()

    def save(self):
        rewrite(TABLE, [{**row, "note": row.get("note", "")} for row in self.sheet], self.random.choice(",;"))

    def rename_files(self):
        files = sorted(Path("memes").rglob("*.png"))
        pictures = list(map(content, files))
        self.random.shuffle(pictures)
        for file, shuffled in zip(files, pictures, strict=True):
            file.write_bytes(shuffled)
        self.start_page()

    def remove_or_restore_a_folder(self):
        shutil.move(*(("away", "memes/b") if Path("away").exists() else ("memes/b", "away")))
        self.start_page()

    def kill(self):
        """While the history or the table is being written."""

        def die(*_, **__):
            raise Killed

        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(*self.random.choice([(History, "_write"), (os, "fsync"), (Path, "replace")]), die)
            self.page.keep_in_step(at_once=True)
            self.suggest()
        self.start_page()

    def check_page(self):
        """What it holds in memory, once it has taken in the table."""
        self.page.keep_in_step(at_once=True)
        for row, meme in enumerate(self.pictures):
            labels = sorted(label for (labelled, _), label in self.said.items() if labelled == meme)
            assert sorted(self.page.labels_of(row) or ()) == labels
        assert sum(self.page.counts().values()) == sum(meme in self.pictures for meme, _ in self.said)

    def check(self):
        memes = Memes.of(Corpus.open("memes"))
        tables = LabelTables(memes, DataOptions(), [TABLE])
        tables.store(TABLE)
        tables.read()
        found = gather(tables)
        votes = {
            (content(memes.images[row].path), NOBODY if coder.startswith("\0") else coder): found.coding.classes[label]
            for row, ballots in found.coding.votes.items()
            for coder, (label,) in ballots.items()
        }
        present = set(self.pictures)
        assert votes == {key: label for key, label in self.said.items() if key[0] in present}
        assert found.gone == len({meme for meme, _ in self.said} - present)
        rows = [row for row in (read_csv(TABLE) if TABLE.exists() else ()) if row["label"]]
        in_table = [((self.by_key[row["meme_key"]], row["coder"].lower()), row["label"]) for row in rows]
        assert sorted(in_table) == sorted(self.said.items())
        assert all(content(row["image"]) == meme for row in rows if (meme := self.by_key[row["meme_key"]]) in present)


def entries_on_disk():
    if not Path("memes.labels.history.sqlite").exists():
        return []
    with sqlite3.connect("memes.labels.history.sqlite") as database:
        has_entries = database.execute("PRAGMA user_version").fetchone()[0]
        return database.execute("SELECT * FROM entries").fetchall() if has_entries else []


@pytest.mark.parametrize("seed", range(int(os.environ.get("MEME_STUDIES", 12))))
def test_the_labels_are_what_each_person_last_said(seed, monkeypatch):
    at_work = Study(seed, monkeypatch)
    weights = {
        at_work.answer: 8,
        at_work.undo: 1,
        at_work.write_table: 2,
        at_work.suggest: 1,
        at_work.open_sheet: 1.5,
        at_work.edit_and_save: 4,
        at_work.rename_files: 1,
        at_work.remove_or_restore_a_folder: 0.5,
        at_work.kill: 1,
        at_work.check: 1,
        at_work.check_page: 2,
    }
    history = []
    for step in at_work.random.choices(list(weights), list(weights.values()), k=70):
        step()
        earlier, history = history, entries_on_disk()
        assert history[: len(earlier)] == earlier
    at_work.check()
    assert len(at_work.said) > 4
