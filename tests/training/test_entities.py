"""Proposing entities. The captions are made up, and their lists follow rules that the proposer is never told."""

import random
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from safetensors import numpy as safetensors
from samples import FIXTURES
from sklearn.metrics import f1_score

from meme.artifacts.arrays import nest, pack
from meme.featurize import Corpus
from meme.inference import load_model
from meme.inference.answers import Prediction
from meme.inference.bare import LearnedProposals, bare_dataset, predict_proposed, stored_proposer
from meme.tasks.decision import Decision
from meme.training.entities.memory import Annotated
from meme.training.entities.proposer import PROPOSER, Proposer
from meme.training.entities.role_rule import RoleRule

FILLERS = ("just", "gone", "really", "today", "again", "when", "never", "so", "quite", "now")


def made_up_word(rng):
    return "".join(rng.choice("bdfgklmnprt") + rng.choice("aeiou") for _ in range(3))


def made_up_meme(rng):
    """All in one case, so that only a word's neighbours tell a new name from noise."""
    stranger = made_up_word(rng)
    pieces = [
        ("quill", ["Dr. Ada Quill"]),
        ("drq", ["Dr. Ada Quill"]),
        ("moon cheese", ["moon cheese"]),
        ("mooncheese" + made_up_word(rng), ["moon cheese"]),
        ("harbour", ["harbour"]),
        ("umbrella", ["Baron Grumble"] * (rng.random() < 0.35)),
        (f"blame {stranger}", [stranger]),
        (made_up_word(rng), []),
        ("stockpix", []),
    ]
    chosen = rng.sample(pieces, 2) + [(word, []) for word in rng.sample(FILLERS, 4)]
    rng.shuffle(chosen)
    return " ".join(text for text, _ in chosen), [name for _, names in chosen for name in names]


def fitted(memes, groups=None):
    return Proposer.fit([Annotated(*meme) for meme in memes], np.array(groups or range(len(memes))))


def propose(text, named, proposer):
    return list(LearnedProposals(proposer)(text, named))


@pytest.fixture(scope="module")
def proposer():
    rng = random.Random(0)
    return fitted([made_up_meme(rng) for _ in range(500)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("just gone HARBOUR today stockpix", {"harbour"}),
        ("so quill is never moon\ncheese", {"Dr. Ada Quill", "moon cheese"}),
        ("really drq again now", set()),
        ("when mooncheeseforall so gone", {"moon cheese"}),
        ("now blame Zorvax again wibnut so", {"Zorvax"}),
        ("just umbrella today again", set()),
        ("so @harbour gone harbour.com now", set()),
        ("", set()),
        ("?!", set()),
    ],
)
def test_proposals_follow_the_habits_of_the_lists(proposer, text, expected):
    assert set(propose(text, [], proposer)) == expected


def test_twins_do_not_teach_that_a_name_seen_once_is_certain():
    """Each name is listed by chance, in both copies of its caption."""
    rng = random.Random(1)
    names = [made_up_word(rng) for _ in range(300)]
    memes = [(f"so {name} now", [name] * (rng.random() < 0.2)) for name in names]
    twins = fitted(memes * 2, [*range(len(memes))] * 2)
    assert twins.probabilities("so zorvax now")["zorvax"] == pytest.approx(0.2, abs=0.1)


def test_a_stored_proposer_answers_alike_and_holds_no_caption_word(proposer):
    content = safetensors.save({name: np.ascontiguousarray(array) for name, array in proposer.state().items()})
    text = "quill so blame Zorvax harbour"
    assert Proposer.restored(safetensors.load(content)).probabilities(text) == proposer.probabilities(text)
    assert b"stockpix" not in content and b"umbrella" not in content


@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_few_memes_give_their_own_names_and_the_spotted_ones(count):
    few = fitted([(f"lady pickle {FILLERS[number % 10]} waves", ["lady pickle"]) for number in range(count)])
    text = "LADY PICKLE emotionally greets Zorvax"
    assert propose(text, [[5, 11], [31, 37]], few) == ["lady pickle", "Zorvax"]


def test_training_without_words_or_names_still_proposes():
    wordless = fitted([("", ["owl"]), ("", [""]), ("?", ["?"])])
    assert propose("an owl met Zorvax", [[11, 17]], wordless) == ["Zorvax", "owl"]


def test_older_models_and_other_metrics_keep_one_threshold_and_six_proposals(model):
    names, manifest = [letter * 5 for letter in "abcdefghijkl"], load_model(model).run.manifest
    by_accuracy = replace(manifest, schema=replace(manifest.schema, metric="accuracy"))

    def counts(memes, text):
        state = nest(PROPOSER, fitted(memes).state())
        older = {name: array for name, array in state.items() if "memory/" in name or "filters" in name}
        models = (state, manifest), (older, manifest), (state, by_accuracy)
        return [len(stored_proposer([weights], its_manifest)(text, [])) for weights, its_manifest in models]

    assert counts([(name, [name]) for name in names], " ".join(names)) == [10, 6, 6]
    one_in_five = [("harbour", ["harbour"] * (number % 25 < 5)) for number in range(100)]
    assert counts(one_in_five, "harbour") == [1, 0, 0]


def test_the_role_rule_beats_any_one_threshold_on_calibrated_probabilities():
    rng, count, not_listed = np.random.default_rng(0), 20_000, 4
    listed, probabilities = rng.beta(0.6, 1, count), rng.dirichlet([0.05, 0.25, 0.1, 1.3], count)
    roles = (probabilities.cumsum(1) < rng.random((count, 1))).sum(1)
    truth = np.where(rng.random(count) < listed, roles, not_listed)

    def f1(answers):
        return f1_score(truth, answers, labels=range(4), average=None)

    plain = [f1(np.where(listed >= least, probabilities.argmax(1), not_listed)) for least in (0.1, 0.2, 0.3, 0.4, 0.5)]
    best = max(plain, key=np.mean)
    ruled = RoleRule(best / 2, 1 / np.bincount(roles)).answers(listed, probabilities)
    assert f1(np.where(ruled.any(1), ruled.argmax(1), not_listed)).mean() > best.mean() + 0.01


def test_doubtful_names_are_settled_by_their_roles_and_asked_ones_are_not(model):
    class Given:
        def probabilities(self, text, spotted):
            return {name: listed[name] for name in text.split()}

    listed = {"ant": 0.9, "bee": 0.3, "cod": 0.15, "doe": 0.15, "elk": 0.15}
    likely_hero, likely_other = [0.8, 0.05, 0.05, 0.1], [0.3, 0.01, 0.01, 0.68]
    by_name = {"ant": likely_other, "bee": likely_other, "cod": likely_hero, "doe": likely_other, "Elk": likely_other}

    def predict(corpus):
        return Prediction(
            corpus, np.array([by_name[name] for name in corpus.data.names]), Decision.plain(4, False), None
        )

    loaded, images = load_model(model), [Image.new("RGB", (40, 40))] * 3
    corpus = Corpus.of(
        bare_dataset(loaded.task, loaded.schema, images, ["ant bee doe", "", "cod elk"]), loaded.featurizer
    )
    proposals = LearnedProposals(Given(), RoleRule(np.array([0.1, 0.1, 0.1, 0.2]), np.array([20, 5, 10, 1])))
    answers = predict_proposed(corpus, ["Elk"], proposals, None, predict).records()
    # As heroes, ant has a chance of 0.27, cod 0.12 and bee 0.09. As others, bee has 0.204 and doe 0.102.
    assert [answer["hero"] for answer in answers] == [["ant"], [], ["cod"]]
    assert [answer["other"] for answer in answers] == [["bee", "Elk"], ["Elk"], ["Elk"]]
    assert list(answers[0]["probabilities"]) == ["ant", "bee", "Elk"]
    assert answers[2]["probabilities"]["cod"]["hero"] == pytest.approx(0.8)


def test_counts_alone_give_proposals_by_the_fixed_rule():
    known = {"joe bloggs": (9, 10), "vote": (1, 200), "cat": (5, 10)}
    by_counts = stored_proposer([{"known names": pack(known)}])
    assert by_counts("VOTE JOE\nBLOGGS or a Cat, Zed\ncat.com", [[26, 29]]) == ["JOE BLOGGS", "Cat", "Zed", "BLOGGS"]
    assert len(by_counts(" ".join(letter * 5 for letter in "abcdefghij"), [])) == 6


def test_asked_names_are_all_answered_in_the_users_spelling(model):
    asked = ["Fox", "C", "C++", *(f"guest {number}" for number in range(6))]
    (answer,) = load_model(model)(Image.new("RGB", (40, 40)), texts=["the fox steals, the owl walks"], entities=asked)
    assert {*asked, "owl"} <= set(answer["probabilities"])
    assert "fox" not in answer["probabilities"]


def test_a_model_settles_its_proposals_by_its_own_rule(model):
    loaded, image, text = load_model(model), Image.new("RGB", (40, 40)), "the fox steals"
    assert "fox" in loaded(image, texts=[text])[0]["probabilities"]
    assert loaded(image, texts=[""])[0]["probabilities"] == {}
    loaded.propose.rule.thresholds[:] = 1
    assert list(loaded(image, texts=[text], entities=["elk"])[0]["probabilities"]) == ["elk"]


def test_a_model_of_format_1_proposes_its_training_names():
    old = load_model(FIXTURES / "format_1" / "model")
    assert old.propose("the FOX and the HEN", []) == ["FOX"]
