import numpy as np
import pytest
import torch
from reloading import assert_reloads
from samples import read_lines, write_lines
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.tree import DecisionTreeClassifier

from meme.artifacts import Run
from meme.features import FeatureSet, Reading, neighbours
from meme.features.assembly import Assembly
from meme.features.projection import fit_projection, project
from meme.featurize import Corpus
from meme.heads import HEADS, train_head
from meme.heads.fitting import HeadTraining
from meme.training.attention import AttendedTokens, EntityAttention
from meme.training.examples import development
from meme.training.logistic import balanced_weights, fit_logistic

SETTINGS = {
    "mlp": ["--features", "clip+resnet50+entities+signals+memory", "--class-weights", "--label-smoothing", 0.1],
    "attention": ["--features", "clip+resnet50+entities", "--learning-rate", 0.01, "--epochs", 4, "--hidden", 32],
    "linear": ["--features", "clip+words+signals+neighbours=clip"],
    "kernel": ["--features", "clip+signals"],
    "xgboost": ["--features", "clip+cosine=clip+signals+memory"],
    "tree": ["--features", "image=clip+signals"],
    "matchpyramid": ["--epochs", 7, "--patience", 7, "--epoch-size", 96, "--batch-size", 8, "--learning-rate", 0.004],
    "multimodal": ["--epochs", 4, "--epoch-size", 96, "--batch-size", 8, "--learning-rate", 0.002],
}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.slow
def test_every_head_learns_and_reloads(meme, request, head):
    matches_texts = head in ("matchpyramid", "multimodal")
    data = request.getfixturevalue("claims" if matches_texts else "roles")
    encoders = ["--encoder", "resnet50"] + ([] if matches_texts else ["--encoder", "clip", "--tokens"])
    meme("featurize", data, *encoders)
    run = Run(meme("train-head", data, "--out", "runs", "--head", head, *SETTINGS[head])["runs"][0]["path"])
    assert run.score > (0.5 if matches_texts else 0.75)
    assert_reloads(run, data)
    assert {path.suffix for path in run.path.iterdir()} == {".json", ".safetensors", ".parquet"}


def test_a_grid_is_reproducible_and_adds_to_its_folder(meme, roles):
    meme("featurize", roles, "--encoder", "clip", "--encoder", "text")
    grid = ["--features", "clip", "--features", "text", "--sampler", "micro", "--sampler", "macro", "--epochs", 2]
    finished = meme.run("train-head", roles, "--out", "a", *grid, "--seeds", 2)
    assert finished.out.count(" ± ") == 5 and "victim F1" in finished.out
    (alone,) = train_head(roles, "b", features=["text"], samplers=["macro"], first_seed=1, epochs=2)
    twin, sibling = Run(f"a/{alone.path.name}"), Run(f"a/{alone.path.name[:-1]}0")
    assert twin.manifest.checksums == alone.manifest.checksums != sibling.manifest.checksums
    assert len(meme("train-head", roles, "--out", "a", *grid, "--seeds", 3)["runs"]) == 12


def test_test_labels_influence_nothing(meme, roles):
    meme("featurize", roles)
    before = train_head(roles, "a", features=["clip+memory"], epochs=2, folds=2)[0]
    write_lines(roles / "annotations/test.jsonl", read_lines(roles / "annotations/val.jsonl"))
    assert (
        train_head(roles, "b", features=["clip+memory"], epochs=2, folds=2)[0].manifest.checksums
        == before.manifest.checksums
    )


def test_out_of_fold_probabilities_have_not_seen_their_labels(meme, roles):
    memes, random = read_lines(path := roles / "annotations/train.jsonl"), np.random.default_rng(0)
    for index, record in enumerate(memes):
        record |= {
            "hero": [],
            "villain": [],
            "victim": [],
            "other": [],
            random.choice(["hero", "other"]): [f"n{index}"],
        }
    # Each meme has a twin, from which a careless split would copy the answer.
    write_lines(path, memes + [record | {"image": f"./{record['image']}"} for record in memes])
    meme("featurize", roles)
    (run,) = train_head(roles, "runs", heads=["linear"], features=["words+memory+neighbours=clip"], folds=4)
    assert run.manifest.scores["oof"].examples == 128 and run.manifest.scores["oof"].score < 0.65


def fitted_numbers(corpus, features, rows):
    """The unscaled single numbers that a head learns from, by name, for every example."""
    _, inputs = Assembly(features, Reading(scaled=False)).fit(corpus, rows, corpus.data.rows("train"))
    return dict(zip(inputs.names, inputs.at(np.arange(len(corpus))).matrix().T, strict=True))


def test_memory_of_a_training_row_leaves_out_its_own_label(hub, roles):
    corpus = development(Corpus.open(roles))
    data, train = corpus.data, corpus.data.rows("train")
    counted = np.expm1(fitted_numbers(corpus, FeatureSet.parse("memory"), train)["familiarity of query"]).round()
    is_cat = np.array(data.queries) == "cat"
    assert (counted[is_cat & (data.splits == "val")] == is_cat[train].sum()).all()
    assert (counted[train][is_cat[train]] < is_cat[train].sum()).all()


def test_neighbours_vote_as_a_loop_over_pairs_does(hub, roles, monkeypatch):
    monkeypatch.setattr(neighbours, "_NEAREST", 1000)
    corpus = development(Corpus.open(roles))
    data, (encoder,) = corpus.data, corpus.encode(["text"])
    everything, val, groups = data.rows("train"), data.rows("val"), corpus.groups
    train = everything[::2]
    texts, names = (
        cosine_similarity(project(corpus, block, fit_projection(corpus, block, everything, 128))[block.index])
        for block in (corpus.block(encoder, "text"), corpus.block(encoder, "entity"))
    )
    prior = (np.bincount(data.targets.y[train], minlength=4) + 1) / (len(train) + 4)

    def votes(row, voters):
        counts = np.zeros(4)
        for other in voters[texts[row, voters] > 0]:
            counts[data.targets.y[other]] += np.exp(8 * (texts[row, other] - 0.6) + 6 * (names[row, other] - 1))
        return [*np.log((counts + prior) / (counts.sum() + 1) / prior), np.log1p(counts.sum())]

    found = np.stack(
        list(fitted_numbers(corpus, FeatureSet.parse("neighbours=text").pinned([encoder]), train).values()), 1
    )
    np.testing.assert_allclose(
        found[train], [votes(row, train[groups[train] != groups[row]]) for row in train], atol=0.02
    )
    np.testing.assert_allclose(found[val], [votes(row, train) for row in val], atol=0.02)


@pytest.mark.parametrize("part", ["cosine", "neighbours"])
def test_a_feature_that_the_head_would_ignore_is_refused(meme, roles, part):
    arguments = "--out", "runs", "--head", "attention", "--features", f"clip+{part}=clip"
    assert f"cannot use `{part}`" in meme.fails("train-head", roles, *arguments)


def test_logistic_regression_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(300, 5)).astype(np.float32)
    y = (inputs[:, :3] + random.normal(size=(300, 3)) + [1, 0, -1]).argmax(1)
    ours = fit_logistic([inputs[:, :2], inputs[:, 2:]], np.eye(3)[y], 4.0, False, balanced_weights(y), tolerance=1e-10)
    np.testing.assert_allclose(
        ours[:-1].T, LogisticRegression(alpha=4, class_weight="balanced", tol=1e-8).fit(inputs, y).coef_, atol=2e-3
    )


def test_attention_equals_projecting_every_token_and_ignores_padding():
    torch.manual_seed(0)
    network = EntityAttention(3, [4, 6], 8, 2, 0.0)
    torch.nn.init.normal_(network.key_segments), torch.nn.init.normal_(network.value_segments)
    query, mask = torch.randn(1, 3), torch.tensor([[True, True, False]])
    sources = [
        AttendedTokens(torch.randn(1, 3, width), mask, torch.randn(width), torch.rand(width)) for width in (4, 6)
    ]
    standard = [((tokens - mean) * scale)[0, :2] for tokens, _, mean, scale in sources]
    keys = torch.cat([x @ k.weight + s for x, k, s in zip(standard, network.keys, network.key_segments, strict=True)])
    values = torch.cat([v(x) + s for x, v, s in zip(standard, network.values, network.value_segments, strict=True)])
    expected = network.output((network.query(query) @ keys.T / 8**0.5).softmax(1) @ values)
    torch.testing.assert_close(network(query, sources), expected)


def test_the_tree_is_scikit_learns_and_learns_from_held_out_entailment(meme, claims, monkeypatch):
    seen, fit = [], DecisionTreeClassifier.fit
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda self, X, *y: seen.append((self, X)) or fit(self, X, *y))
    meme("featurize", claims, "--encoder", "resnet50")
    three_way = ["train-head", claims, "--head", "linear", "--features", "words", "--view", "text"]
    folded = Run(meme(*three_way, "--folds", 3, "--out", "folded")["runs"][0]["path"])
    finished = meme.run("train-head", claims, "--head", "tree", "--entailment", "folded", "--out", "tree")
    assert "|--- " in finished.out and "cosine resnet50" in finished.out
    below = folded.held_out()
    np.testing.assert_allclose(seen[0][1][:, -1], below.raw[below.examples.split == "train"].max(1), atol=1e-6)
    assert meme("evaluate", "tree", claims)["score"] == 1 and seen[0][0].max_depth == 8
    meme(*three_way, "--out", "whole")
    meme("train-head", claims, "--head", "tree", "--entailment", "whole", "--out", "on-val")
    *folds, final = (len(inputs) for _, inputs in seen[1:])
    assert final == 40 and sum(40 - rows for rows in folds) == 40


def test_an_unseen_domain_is_fine(meme, claims):
    for split in ("train", "val", "test"):
        path = claims / f"{split}.csv"
        path.write_text(path.read_text().replace("images/c", f"https://{split}.example/"))
    meme("train-head", claims, "--head", "tree", "--features", "domains+lengths+signals", "--out", "tree")
    assert meme("predict", "tree", claims, "--out", "a.zip")["examples"] == 5


def test_glove_vectors_are_read_from_a_file(meme, claims, tmp_path):
    from meme.heads.word_vectors import load_word_vectors

    (tmp_path / "glove.txt").write_text("the 1 2\n. . . 3 4\nCat 5 6\n")
    assert load_word_vectors("glove.txt")["vectors"].tolist() == [[1, 2], [3, 4], [5, 6], [0, 0]]
    meme(
        "train-head",
        claims,
        "--head",
        "matchpyramid",
        "--word-vectors",
        "glove.txt",
        "--out",
        "runs",
        "--epochs",
        1,
        "--epoch-size",
        8,
    )
    (tmp_path / "glove.txt").unlink()
    assert meme("predict", "runs", claims, "--out", "a.csv")["examples"] == 5


def test_captions_are_read_only_when_asked(meme, roles):
    for split in ("train", "val"):
        memes = read_lines(path := roles / f"annotations/{split}.jsonl")
        write_lines(path, [record | {"caption": record["OCR"].split()[2], "OCR": "the"} for record in memes])
    meme("featurize", roles, "--encoder", "text")
    with_caption, without = train_head(roles, "runs", features=["text+caption", "text"], epochs=10)
    assert with_caption.score > 0.9 > 0.6 > without.score


def test_an_absent_class_and_repeats_are_said_and_scored(meme, roles):
    train, path = read_lines(roles / "annotations/train.jsonl"), roles / "annotations/val.jsonl"
    write_lines(path, [record for record in read_lines(path) + train[1:3] if not record["hero"]])
    meme("featurize", roles)
    finished = meme.run("train-head", roles, "--out", "runs", "--epochs", 2)
    assert "val split has no examples of: hero" in finished.err and "repeat a training example" in finished.err
    result = meme("evaluate", "runs", roles)
    assert result["repeats_of_training"] == sum(
        len(r[role]) for r in train[1:3] for role in ("villain", "victim", "other")
    )
    assert result["examples"] == result["rows"] - result["repeats_of_training"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--features", "vgg"], "meme featurize"),
        (["--head", "attention"], "--tokens"),
        (["--features", "clap"], "Unknown feature 'clap'"),
        (["--sampler", "mega"], "Choose from: micro, macro"),
        (["--features", "clip+words"], "cannot use `words`"),
        (["--features", "clip+caption"], "no `caption` field"),
        (["--epochs", 0], "--epochs is 0"),
        (["--view", "text"], "no view"),
    ],
)
def test_mistakes_name_their_fix(meme, roles, arguments, message):
    meme("featurize", roles)
    assert message in meme.fails("train-head", roles, "--out", "runs", *arguments)


def test_settings_come_from_toml_and_the_command_line_wins(meme, roles, tmp_path):
    meme("featurize", roles)
    (tmp_path / "a.toml").write_text(
        'device = "cpu"\n[train-head]\nsampler = "macro"\nepochs = 3\nepoch_size = 9\nout = "runs"\n'
    )
    settings = Run(meme("train-head", roles, "--config", "a.toml", "--epochs", 1)["runs"][0]["path"]).manifest.settings
    assert (settings["sampler"], settings["epochs"], settings["epoch_size"]) == ("macro", 1, 9)
    (tmp_path / "a.toml").write_text("[train-head]\nepoch = 3\n")
    assert "'epoch'" in meme.fails("train-head", roles, "--config", "a.toml")


@pytest.mark.parametrize("head", ["linear", "kernel"])
def test_folds_fitted_side_by_side_give_the_same_run(meme, table, head, monkeypatch):
    (table / "val.csv").unlink()
    meme("featurize", table)
    runs = []
    for at_once in (1, 3):
        monkeypatch.setattr(HeadTraining, "_at_once", lambda _, at_once=at_once: at_once)
        runs += train_head(table, f"runs{at_once}", heads=[head], features=["clip+words+memory"])
    in_turn, together = runs
    np.testing.assert_allclose(together.held_out().raw, in_turn.held_out().raw, atol=1e-5)
    np.testing.assert_allclose(together.weights()["head/weights"], in_turn.weights()["head/weights"], atol=1e-5)
