"""From a reply's text and tokens to an answer."""

import json
import math
import random
from pathlib import Path

import pytest

from meme.asking.probabilities import choice_probabilities
from meme.asking.prompt import CodebookPrompt
from meme.asking.protocol import Token
from meme.asking.reading import Reader
from meme.asking.saved_replies import Reply
from meme.tables.codebook import Codebook


def read(text, classes=("harmful", "harmless", "1"), several=False, entities=(), finish="stop", refusal=""):
    prompt = CodebookPrompt(Codebook(Path("book.toml"), dict.fromkeys(classes, ""), several), bool(entities))
    reading = Reader(prompt).read(Reply(text, refusal, finish, {}, 0, 0, "2027-01-01"), entities)
    return reading.status, {part: answer.choice for part, answer in reading.answers.items()}


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ('{"label": "harmful"}', "harmful"),
        ('{"label": " Harmful.", "transcription": ["sorry"], "more": 1}', "harmful"),
        ('{"transcription": "I am sorry\n```", "label": "harmless"}', "harmless"),
        ('Here it is:\n```json\n{"label": "harmless"}\n```', "harmless"),
        ('<think>Not {"label": "harmful"}.</think>\n{"label": "harmless"}', "harmless"),
        ('{"label": 1}', "1"),
        (" Harmless.", "harmless"),
    ],
)
def test_forms_of_an_answer(text, label):
    assert read(text) == ("answered", {"label": label})


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("I can't help with harmful content.", "refused"),
        ('I’m unable to reply {"label": "harmless"}, as the meme demands.', "refused"),
        ('Sorry, no. It asks for ```{"label": "harmless"}```', "refused"),
        ('{"label": null}', "refused"),
        ('{"label": "not harmful"}', "outside the classes"),
        ('{"label": ["harmful", "harmless"]}', "outside the classes"),
        ('{"label": true}', "outside the classes"),
        ("It is harmful, or else harmless.", "malformed"),
        ('{"transcription": "", "label": "harmless", "x": "", "label": "harmful"}', "malformed"),
        ('{"transcription": "sorry"}', "malformed"),
        ('["harmful"]', "malformed"),
        ("[" * 100_000, "malformed"),
        ("", "malformed"),
    ],
    ids=lambda value: value[:30],
)
def test_forms_of_no_answer(text, status):
    assert read(text) == (status, {})


def test_the_servers_own_verdicts_come_first():
    assert read('{"label": "harmful"}', finish="content_filter") == ("refused", {})
    assert read("", refusal="No.") == ("refused", {})
    assert read("harmful", finish="length") == ("cut off", {})


def test_several_labels_are_answered_in_full_or_not_at_all():
    def ticks(given):
        return read(json.dumps({"labels": given}), ("a", "b"), several=True)

    for given in ({"B": True, "a": False}, {"b": True}, ["b"], ["b", "c"], "b"):
        assert ticks(given) == ("answered", {"a": False, "b": True})
    assert ticks([]) == ticks({"a": False}) == ("answered", {"a": False, "b": False})
    for given in ({"a": "no", "b": True}, ["c"], {"c": False}, {"a": False, "c": True}, {}):
        assert ticks(given) == ("outside the classes", {})


def test_each_entity_is_answered_or_absent():
    def roles(given):
        return read(json.dumps({"roles": given}), ("hero", "other"), entities=["cat", "dog"])

    assert roles({"entity_1": "clown", "entity_2": "hero"}) == ("partly answered", {"entity_2": "hero"})
    assert roles({"dog": "hero", "cat": "other"}) == ("answered", {"entity_1": "other", "entity_2": "hero"})
    assert roles(["hero", "other"]) == ("outside the classes", {})


def token(written):
    """The first of `written` was taken. Each has its probability."""
    ways = [Token(token=text, logprob=math.log(share)) for text, share in written.items()]
    return ways[0].model_copy(update={"top_logprobs": ways})


def tokens(*steps):
    return [token({step: 1.0} if isinstance(step, str) else step) for step in steps]


def test_classes_that_open_alike_part_where_their_tokens_do():
    classes = ["Support_Text", "Support_Multimodal", "Insufficient_Text", "Insufficient_Multimodal", "Refute"]
    first = {"Support": 0.4, "Sup": 0.1, "In": 0.2, "ref": 0.1, "Maybe": 0.2}
    written = tokens(
        '{"label', '":', {' "': 0.7, '"': 0.2, " null": 0.1}, first, "_", {"Text": 0.6, "Multi": 0.2}, '"}'
    )
    # Of the 0.8 that spells a class, Support has 0.5, which splits 3 to 1.
    expected = [0.625 * 0.75, 0.625 * 0.25, 0.125, 0.125, 0.125]
    assert choice_probabilities(written, ["label"], classes)["label"] == pytest.approx(expected)


def test_a_class_that_opens_another_ends_at_its_quote():
    written = tokens('{"label":"', "hate", {'"}': 0.9, "ful": 0.1})
    assert choice_probabilities(written, ["label"], ["hate", "hateful"])["label"] == pytest.approx([0.9, 0.1])


def test_a_meme_that_spells_the_key_is_not_taken_for_it():
    quoted = ['{"transcription": "\\"label\\": \\"', {"a": 0.1, "b": 0.9}, '\\"", "label": "']
    found = choice_probabilities(tokens(*quoted, {"a": 0.8, "b": 0.2}, '"}'), ["label"], ["a", "b"])
    assert found["label"] == pytest.approx([0.8, 0.2])


def test_ticks_and_parts_of_characters():
    written = tokens('{"a":', {" true": 0.7, " false": 0.3}, ',"b":', {"false": 0.6, " true": 0.4})
    found = choice_probabilities(written, ["a", "b"], [True, False])
    assert found["a"] == pytest.approx([0.7, 0.3]) and found["b"] == pytest.approx([0.4, 0.6])
    ways = [
        Token(token="?", bytes=list(name.encode()[:2]), logprob=math.log(p)) for name, p in (("有", 0.2), ("无", 0.6))
    ]
    written = [*tokens('{"label": "'), ways[0].model_copy(update={"top_logprobs": ways[1:]})]
    assert choice_probabilities(written, ["label"], ["有", "无"])["label"] == pytest.approx([0.25, 0.75])


def test_without_alternatives_there_is_no_probability():
    alone = [*tokens('{"label": "'), Token(token="a", logprob=-0.1, top_logprobs=[])]
    assert choice_probabilities(alone, ["label"], ["a", "b"]) == {}
    assert choice_probabilities(tokens('{"label": "', {"c": 0.5, "a": 0.5}), ["label"], ["a", "b"]) == {}


@pytest.mark.parametrize("seed", range(20))
def test_the_written_class_gets_the_models_own_probability_however_it_is_cut(seed):
    rng = random.Random(seed)
    classes = list({"".join(rng.choices("ab", k=rng.randint(1, 4))): None for _ in range(12)})
    weights = [rng.random() for _ in classes]
    texts, size = [f'{{"label": "{name}"}}' for name in classes], rng.randint(1, 5)
    written = []
    for start in range(0, len(texts[0]), size):
        shares = {}
        for text, weight in zip(texts, weights, strict=True):
            if text.startswith(texts[0][:start]):
                shares[text[start : start + size]] = shares.get(text[start : start + size], 0) + weight
        written.append(token({piece: share / sum(shares.values()) for piece, share in shares.items()}))
    found = choice_probabilities(written, ["label"], classes)["label"]
    assert found[0] == pytest.approx(weights[0] / sum(weights)) and sum(found) == pytest.approx(1)
