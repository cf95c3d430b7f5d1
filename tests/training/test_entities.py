"""Proposing entities. The captions are made up, and their lists follow rules that the proposer is never told."""

import random

import numpy as np
import pytest
from PIL import Image
from safetensors import numpy as safetensors
from samples import FIXTURES

from meme.artifacts.arrays import pack
from meme.inference import load_model
from meme.inference.bare import propose, stored_proposer
from meme.training.entities.memory import Annotated
from meme.training.entities.proposer import Proposer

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


def test_there_are_at_most_six_proposals():
    names = [letter * 5 for letter in "abcdefghij"]
    assert len(propose(" ".join(names), [], fitted([(name, [name]) for name in names]))) == 6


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


def test_a_model_of_format_1_proposes_its_training_names():
    old = load_model(FIXTURES / "format_1" / "model")
    assert old.propose("the FOX and the HEN", []) == ["FOX"]
