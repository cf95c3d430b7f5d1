"""One test for all the registered features, heads and tasks, and for those that another package adds."""

import os
import subprocess
import sys
from pathlib import Path

import faults
import numpy as np
import pytest
from samples import claims_data, read_lines, roles_data, table_data, write_lines
from scipy import sparse

from meme.features import FEATURES, EncoderFeature, FeatureSet, Inputs, Reading
from meme.features.assembly import Assembly
from meme.features.inputs import Dense, Sequences, Texts
from meme.featurize import Corpus
from meme.heads import HEADS
from meme.tasks import TASKS, load_dataset
from meme.tasks.base import Answer
from meme.tasks.targets import Targets
from meme.training.examples import development
from meme.training.search import Search

SAMPLES = {"roles": roles_data, "claims": claims_data, "classify": table_data}


def as_matrix(inputs):
    return np.hstack([inputs.matrix(), *(matrix[inputs.rows].toarray() for matrix in inputs.sparse.values())])


def write_outside(kind, memes):
    if kind == "vectors":
        np.save("v.npy", np.random.default_rng(0).normal(size=(memes, 20)))
        return "v.npy"
    write_lines(Path("a.jsonl"), [{"image": f"{number + 1}.png", "hero": ["town"]} for number in range(memes)])
    return "a.jsonl"


@pytest.mark.parametrize("name", FEATURES)
def test_every_feature_gives_new_data_the_columns_of_training_and_reads_only_given_labels(hub, tmp_path, name):
    folder = (claims_data if name == "domains" else roles_data)(tmp_path / "data", 24, 12, 0)
    for path in folder.glob("*.csv"):
        path.write_text(
            path.read_text().replace("images/c1", "https://a.example/").replace("images/c", "http://b.org/")
        )
    for path in folder.glob("annotations/*"):
        path.write_text(path.read_text().replace('"OCR"', '"caption": "the cat", "OCR"').replace("cat", "dog", 9))
    features = FeatureSet.parse(f"{name}=text+text" if issubclass(FEATURES[name], EncoderFeature) else f"text+{name}")
    files = {name: write_outside(name, len(Corpus.open(folder).data.items))} if features.outside else {}
    corpus = development(Corpus.open(folder, **files))
    features = features.pinned(corpus.encode(features.specs)).with_sources(corpus.outside)
    train, val = corpus.data.rows("train"), corpus.data.rows("val")
    assembly = Assembly(features, Reading("sparse", 4))
    state, inputs = assembly.fit(corpus, train, train)
    without = Assembly(features.where(lambda feature: feature in features.vectors), assembly.reading)
    assert as_matrix(inputs).shape[1] > as_matrix(without.fit(corpus, train, train)[1]).shape[1]
    assert len(set(inputs.names)) == inputs.width and np.isfinite(as_matrix(inputs)).all()

    unlabelled = corpus.only(["val"])
    for item in unlabelled.data.items:
        for example in item.examples:
            example.votes = ()
    later = assembly.inputs(unlabelled, state)
    assert later.names == inputs.names
    np.testing.assert_allclose(as_matrix(later), as_matrix(inputs.at(val)), atol=1e-3)


def synthetic_inputs(form, vectors):
    """Every form of input that a head can ask for, with no corpus behind it."""
    count, width = vectors.shape
    rows, present = np.arange(count), np.ones(count, bool)

    def sequences(role):
        return Sequences(role, "image", width, 1, present, lambda rows: list(vectors[rows]))

    if form == "tokens":
        return Inputs(rows, {}, {}, {"tokens": sequences("tokens")}, {})
    if form == "raw":
        texts = Texts([" ".join(["cat", "dog"][int(value > 0)] for value in row) for row in vectors])
        return Inputs(
            rows, {}, {}, {"a": sequences("vector"), "b": sequences("vector")}, {"query": texts, "context": texts}
        )
    extra = {"words": sparse.csr_array(np.eye(count, 3, dtype=np.float32))} if form == "sparse" else {}
    return Inputs(rows, {"vector": Dense(vectors, rows)}, extra, {}, {})


@pytest.mark.parametrize("labels", ["one", "votes", "several"])
@pytest.mark.parametrize("name", HEADS)
def test_every_head_is_an_estimator_that_its_state_restores(hub, name, labels):
    kind, vectors = HEADS[name], np.random.default_rng(0).normal(size=(90, 3)).astype(np.float32)
    best = np.eye(3, dtype=np.float32)[vectors.argmax(1)]
    shares = {"one": best, "votes": 0.7 * best + 0.1, "several": (vectors > 0).astype(np.float32)}[labels]
    targets, matches_words = Targets(shares, labels == "several"), "word_vectors" in kind.Settings.model_fields
    short = {"epochs": 1, "epoch_size": 4} if matches_words else {"epochs": 12, "learning_rate": 0.03, "hidden": 16}
    short |= {"epochs": 60, "learning_rate": 0.3} if name == "xgboost" else {}
    settings = kind.Settings(**{key: value for key, value in short.items() if key in kind.Settings.model_fields})
    inputs = synthetic_inputs(kind.reading(settings).form, vectors)
    if name == "matchpyramid":
        inputs.sequences.clear()
    head = kind(settings, "abc", targets.multi_label)
    head.fit(inputs.at(np.arange(70)), targets.take(np.arange(70)), 0, Search())
    new = inputs.at(np.arange(70, 74 if matches_words else 90))
    found = head.predict_proba(new)
    assert found.shape == (len(new), 3) and found.min() >= 0 and found.max() <= 1
    assert np.allclose(found.sum(1), 1) != targets.multi_label
    np.testing.assert_allclose(kind(settings, "abc", targets.multi_label, dict(head.state)).predict_proba(new), found)
    if not matches_words:
        answers = found > 0.5 if targets.multi_label else found == found.max(1, keepdims=True)
        assert (answers == targets.truth[70:]).mean() > 0.75


@pytest.mark.parametrize("name", TASKS)
def test_every_task_reads_describes_and_answers_its_examples(tmp_path, name):
    data = load_dataset(SAMPLES[name](tmp_path / "data", 10, 5, 0))
    task = data.task
    assert task.name == name and data.targets.labelled.all() and task.context in data.texts
    columns = [
        *task.signals(data).values(),
        *task.grouping_columns(data),
        *task.categories(data).values(),
        task.fixed_answers(data),
    ]
    assert {len(column) for column in columns} == {len(data)}
    for template in [task.question, task.instruction, *(text for pair in task.probes.values() for text in pair)]:
        assert template.format(context="c", query="q", lead="l")
    label = data.schema.spellings[1]
    answers = [Answer(row, name, label, 1.0, {label: 1.0}, {}) for row, name in enumerate(data.names)]
    records = task.records(data, answers)
    assert len(records) == len(data.items) and task.submission(records)[1].count(label) >= len(data.items)


PLUGIN = """
from dataclasses import dataclass

import numpy as np

from meme.features import Feature
from meme.heads import Head, HeadSettings
from meme.tasks.classify import Classify


@dataclass(frozen=True, kw_only=True)
class Praise(Feature):
    description = "whether the text praises"

    def columns(self, corpus, state, reading):
        return {"praise": np.array(["good" in text for text in corpus.data.contexts])}


class Settings(HeadSettings):
    sureness: float = 0.6


class Sign(Head):
    description = "sign rule"
    keeps = "It holds one label."
    Settings = Settings

    def fit(self, inputs, targets, seed, search):
        self.state = {"when positive": targets.y[inputs.matrix()[:, 0] > 0][:1]}

    def predict_proba(self, inputs):
        first = (inputs.matrix()[:, 0] > 0) == (self.state["when positive"][0] == 0)
        return np.where(np.stack([first, ~first], 1), self.settings.sureness, 1 - self.settings.sureness)


class Reviews(Classify):
    name = "reviews"
    metric = "accuracy"

    def recognises(self, table, options):
        return True


reviews = Reviews()
"""
ENTRY_POINTS = """
[meme.features]
praise = plugin:Praise
[meme.heads]
sign = plugin:Sign
[meme.tasks]
reviews = plugin:reviews
"""


@pytest.mark.slow
def test_another_package_adds_a_task_a_feature_and_a_head_that_predict_loads(meme, table):
    Path("site/plugin-1.dist-info").mkdir(parents=True)
    Path("site/plugin.py").write_text(PLUGIN)
    Path("site/plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    Path("site/plugin-1.dist-info/entry_points.txt").write_text(ENTRY_POINTS)
    with_plugin = os.environ | {"PYTHONPATH": "site"}
    training = "train-head", table, "--out", "runs", "--head", "sign", "--features", "praise", "--set", "sureness=0.9"
    for arguments in (training, ("predict", "runs", table, "--out", "a.jsonl")):
        subprocess.run(faults.command(*arguments), check=True, env=with_plugin)
    assert [record["label"] for record in read_lines(Path("a.jsonl"))] == ["Harmful", "not harmful"] * 3
    manifest = next(Path("runs").glob("*/manifest.json")).read_text()
    assert '"sureness": 0.9' in manifest and '"task": "reviews"' in manifest
    subprocess.run(faults.command("report", "runs", "--card", "a.md"), check=True, env=with_plugin)
    card = Path("a.md").read_text(encoding="utf-8")
    assert all(words in card for words in ("Sign rule", "whether the text praises", "It holds one label."))
    assert "Unknown task 'reviews'" in meme.fails("predict", "runs", table, "--out", "b.jsonl")


@pytest.mark.slow
def test_vectors_and_linear_models_need_neither_torch_nor_xgboost(meme, table):
    meme("featurize", table)
    code = (
        "import sys; from meme.inference import load_vectors, predict; from meme.heads import train_head;"
        "load_vectors(sys.argv[1]); train_head(sys.argv[1], 'r', heads=['linear']); predict('r', sys.argv[1], 'a.csv');"
        "print(sorted({'torch', 'xgboost'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code, table], capture_output=True, text=True).stdout == "[]\n"


def test_a_card_needs_no_plug_in_for_a_head_or_a_feature(meme, table, monkeypatch):
    plugin = {"__name__": __name__}
    exec(PLUGIN, plugin)
    with monkeypatch.context() as patch:
        patch.setitem(FEATURES._entries, "praise", plugin["Praise"])
        patch.setitem(HEADS._entries, "sign", plugin["Sign"])
        meme("train-head", table, "--out", "runs", "--head", "sign", "--features", "praise")
    meme("report", "runs", "--card", "a.md")
    card = Path("a.md").read_text(encoding="utf-8")
    assert "whether the text praises" in card and "--features praise" in card
