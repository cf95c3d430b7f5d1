"""A user's own question, put to the instruction model or the vision-language model."""

import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from samples import picture, read_lines, write_table

from meme.features import FeatureSet
from meme.featurize import Corpus
from meme.featurize.blocks import blocks
from meme.featurize.catalog import EncoderSpec
from meme.featurize.inputs import slots

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def answers(corpus, spec, **settings):
    (encoder,) = corpus.encode([spec], precision="fp32", **settings)
    return blocks(corpus, encoder, "answer")[0].vectors(np.arange(len(corpus)))


@pytest.fixture
def memes():
    for number, colour in enumerate([(200, 30, 30), (30, 30, 200)]):
        picture(Path(f"{number}.png"), colour, number)
    rows = [("0.png", "the dog is bad"), ("1.png", "a cat"), ("", "no picture"), ("1.png", "<image> is a fox")]
    write_table(Path("memes.csv"), [("image", "text"), *rows])
    return Corpus.open("memes.csv")


def test_the_state_is_that_of_the_library(hub, memes):
    found = answers(memes, "vlm?Is it good?", preprocess="library")
    processor = transformers.AutoProcessor.from_pretrained(hub(SMOLVLM))
    model = transformers.AutoModelForImageTextToText.from_pretrained(hub(SMOLVLM))
    for row, text in enumerate(["the dog is bad", "a cat"]):
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": f"{text}\nIs it good?"}]}
        chat = processor.apply_chat_template([turn], add_generation_prompt=True)
        inputs = processor(text=chat, images=[Image.open(f"{row}.png")], do_image_splitting=False, return_tensors="pt")
        with torch.no_grad():
            expected = model.model.text_model.norm(model(**inputs, output_hidden_states=True).hidden_states[2])[0, -1]
        np.testing.assert_allclose(found[row], expected, atol=0.01)
    assert np.isnan(found[2]).all()
    assert np.isfinite(found[3]).all()


def test_a_second_question_encodes_no_image_again(hub, memes):
    first = answers(memes, "vlm?Is it good?")
    assert memes.featurizer.encoded == 2 + 3
    second = answers(memes, "vlm?Is it a cat?")
    assert memes.featurizer.encoded == 2 + 3 + 3
    assert not np.allclose(first[0], second[0], atol=0.01)


def test_another_kind_of_checkpoint_is_refused(meme, memes):
    assert "This one is t5" in meme.fails("featurize", "memes.csv", "--encoder", "vlm:google/flan-t5-large")


@pytest.mark.parametrize("question", ["Is it anti-LGBTQ+ or not?", "x=1: {a} @text?", "Good? Or bad?"])
def test_any_question_is_read_back_as_written(question):
    features = FeatureSet.parse(f"clip+subject=prompt:some/model?{question}+vlm?{question}+words")
    assert [spec.question for spec in features.specs] == [None, question, question]
    assert features.specs[1] == EncoderSpec("prompt", "some/model", None, question)
    assert FeatureSet.parse(str(features)) == features


def test_only_the_name_of_the_query_is_filled_in(meme, roles):
    corpus = Corpus.open(roles)
    (encoder,) = corpus.encode(["prompt?Is {entity} a {context} or {0}?"])
    text, entity = corpus.data.contexts[0], corpus.data.queries[0]
    assert slots(corpus, encoder)[0].payloads[0] == (f"{text}\nIs {entity} a {{context}} or {{0}}?", entity)
    assert "Put {entity} in it" in meme.fails("featurize", roles, "--encoder", "prompt?Is it good?")


def test_each_run_keeps_its_own_question(meme, table):
    good, bad = "prompt?Is it good?", "prompt?Isn't it bad?"
    meme("featurize", table, "--encoder", good)
    train = ("train-head", table, "--out", "runs", "--head", "linear", "--features", good, "--features", bad)
    advice = meme.fails(*train).rpartition("Run: meme ")[2]
    meme(*shlex.split(advice))
    first, second = meme(*train)["runs"]
    assert "question “Isn't it bad?”" in " ".join(meme.run("report", "runs").out.split())

    meme("ensemble", "runs", "--out", "both", "--no-tune", "--cutoff", 0)
    chances = []
    for model in (first["path"], second["path"], "both"):
        meme("predict", model, table, "--out", "answers.jsonl", "--overwrite", "--cache", "empty")
        chances.append(np.array([list(line["probabilities"].values()) for line in read_lines(Path("answers.jsonl"))]))
    assert not np.allclose(chances[0], chances[1], atol=1e-4)
    np.testing.assert_allclose(chances[2], (chances[0] + chances[1]) / 2, atol=0.05)


def test_run_asks_it_and_reports_it(meme, table):
    assert "--preset best" in meme.fails("run", table, "--out", "quick", "--question", "Is it <b>good?")
    best = ("run", table, "--out", "best", "--preset", "best", "--question")
    assert "Write it as `plus`" in meme.fails(*best, "Is it image+words")
    assert "The question is empty" in meme.fails(*best, " ")
    meme(*best, "Is it <b>good?")
    assert "answered “Is it &lt;b&gt;good?”" in Path("best/report.html").read_text()
    assert "other settings" in meme.fails(*best, "Is it bad?")
