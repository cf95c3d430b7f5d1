"""Words in any script, and the encoders that each language gets."""

import itertools
import re
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import COLOURS, picture, write_table

from meme.artifacts.run import Run
from meme.cache import Cache
from meme.featurize.corpus import Corpus
from meme.featurize.defaults import FOR_ANY_LANGUAGE, FOR_ENGLISH, default_checkpoints
from meme.support.language import split_words
from meme.support.language_detection import other_languages
from meme.tasks import DataOptions

SENTENCES = {
    "English": "when you get to work and there is nobody there",
    "German": "wenn du zur Arbeit kommst und niemand ist da",
    "Spanish": "cuando llegas al trabajo y no hay nadie en la oficina",
    "Hindi": "जब आप काम पर पहुँचते हैं और वहाँ कोई नहीं होता",
    "Chinese": "当你到了公司却发现一个人也没有",
}
HINGLISH = [
    "jab mummy bole ki phone rakh do aur padhai karo",
    "yeh sab doglapan hai aur kuch nahi",
    "neta ji chunav ke baad kabhi dikhte hi nahi",
    "exam ke ek din pehle poora syllabus yaad aata hai",
    "sharma ji ka beta phir se first aa gaya",
    "salary aate hi saare dost yaad karne lagte hain",
    "itni garmi mein bijli bhi chali gayi yaar",
    "papa ko pata chala toh ghar se nikaal denge",
    "shaadi mein sirf khana khane ke liye jaata hoon",
    "tum log itne paise laate kahan se ho",
]
ENGLISH_WITHOUT_GRAMMAR = [
    "Monday meeting\nBOSS\nme: zzz\ncoffee\nmakeameme.org",
    "Alice Bob Carlos Dmitri Elena 2019 VOTE",
    "pizza pasta salad soda cola menu",
    "LOL LOL LOL LOL LOL LOL cat",
    "#mondaymood #nofilter #catsofinstagram #blessed #sunset",
    "Doctr Dogg sez tak yer medisin evry nite",
]
seeded = settings(max_examples=50, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("यह दिल है। यह दाल है", ["यह", "दिल", "है", "यह", "दाल", "है"]),
        ("我爱iPhone手机", ["我", "爱", "iphone", "手", "机"]),
        ("lol😂😂 👍🏽 🇩🇪🇫🇷 ❤️❤ ©", ["lol", "😂", "😂", "👍🏽", "🇩🇪", "🇫🇷", "❤", "❤"]),
        ("Don’t — 𝐒𝐇𝐎𝐔𝐓, Straße", ["don", "t", "shout", "strasse"]),
    ],
)
def test_words(text, words):
    assert split_words(text) == words


@seeded
@given(st.text(st.characters(codec="ascii")))
def test_plain_english_splits_as_re_does_even_beside_other_text(text):
    expected = re.findall(r"\w+", text.casefold())
    assert split_words(text) == expected
    assert split_words(f"{text} é") == [*expected, "é"]


@seeded
@given(st.text())
def test_any_text_is_taken_however_its_accents_are_composed(text):
    decomposed = unicodedata.normalize("NFD", text)
    assert split_words(decomposed) == split_words(text)
    assert other_languages([decomposed] * 3) == other_languages([text] * 3)


@pytest.mark.parametrize("language", SENTENCES)
def test_a_language_is_known_in_capitals_too(language):
    expected = (0, []) if language == "English" else (1, [language])
    assert other_languages([SENTENCES[language], SENTENCES[language].upper()]) == expected


def test_hindi_in_latin_letters_is_not_english_and_is_given_no_wrong_name():
    share, names = other_languages(HINGLISH)
    assert share > 0.8 and names == ["Hindi"]
    for texts in itertools.combinations(HINGLISH, 3):
        assert other_languages(texts).names in ([], ["Hindi"])


def test_a_language_that_is_not_sure_is_only_said_not_to_be_english(capsys):
    corpus = Corpus.from_records([{"text": text} for text in HINGLISH[5:]])
    assert default_checkpoints(corpus) == FOR_ANY_LANGUAGE
    assert "100% of the text is not in English, so" in capsys.readouterr().err


def test_names_tags_and_misread_letters_are_no_other_language():
    assert other_languages(ENGLISH_WITHOUT_GRAMMAR + captions(English=10)).share == 0
    assert not any(other_languages([text]).share for text in ENGLISH_WITHOUT_GRAMMAR)


def test_the_detector_is_loaded_only_for_a_text_that_needs_it():
    code = (
        "import sys; from meme.featurize.defaults import other_languages\n"
        "other_languages(['when you get to work']); assert not {'gcld3', 'language_data'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def captions(**counts):
    return [f"{SENTENCES[language]} {number}" for language, count in counts.items() for number in range(count)]


@pytest.mark.parametrize(
    ("texts", "named", "expected"),
    [
        (captions(English=99, German=1), None, FOR_ENGLISH),
        (["lol", "😂", ""], None, FOR_ENGLISH),
        (captions(English=90, Spanish=10), None, FOR_ANY_LANGUAGE),
        (["好", "不好"], None, FOR_ANY_LANGUAGE),
        (["kya baat hai"], "hi", FOR_ANY_LANGUAGE),
        (captions(English=90, Spanish=10), "English", FOR_ENGLISH),
    ],
)
def test_defaults_follow_the_texts_or_the_named_language(texts, named, expected):
    corpus = Corpus.from_records([{"text": text} for text in texts], options=DataOptions(language=named))
    assert default_checkpoints(corpus) == expected


def labelled_table(path, texts):
    rows = [["id", "image", "text", "label"]]
    for number, text in enumerate(texts):
        picture(Path(f"{number}.png"), COLOURS[number % 2], number)
        rows.append([number, f"{number}.png", text, ("yes", "no")[number % 2]])
    write_table(Path(path), rows)
    return path


def checkpoints_of(model):
    return {encoder.checkpoint for member in Run(model).members for encoder in member.manifest.encoders}


def test_other_languages_get_multilingual_encoders_and_are_told_once(meme):
    finished = meme.run("run", labelled_table("memes.csv", captions(Hindi=20, Chinese=20)), "--out", "out")
    assert checkpoints_of("out/model") == set(FOR_ANY_LANGUAGE.values())
    assert finished.err.count("100% of the text is not in English") == 1
    assert FOR_ANY_LANGUAGE["text"] in finished.err


def test_an_english_model_shares_the_searchs_vectors_and_warns_of_other_languages(meme):
    table = labelled_table("memes.csv", captions(English=40))
    meme("search", table, "work", "--out", "found.csv")
    assert "English" not in meme.run("run", table, "--out", "out").err
    assert checkpoints_of("out/model") == set(FOR_ENGLISH.values())
    families = [description["identity"]["family"] for description in Cache().encoders().values()]
    assert families.count("clip") == families.count("text") == 1

    finished = meme.run("predict", "out/model", labelled_table("new.csv", captions(Hindi=2)), "--out", "answers.csv")
    assert finished.status == 0
    assert finished.err.count("not in English (Hindi), and these encoders read only English") == 1


def test_a_vowel_sign_can_tell_classes_apart(meme):
    rows = [[f"यह {word} है {number}", word] for number in range(20) for word in ("दिल", "दाल")]
    write_table(Path("memes.csv"), [["text", "label"], *rows])
    (trained,) = meme("train-head", "memes.csv", "--head", "linear", "--features", "words", "--out", "runs")["runs"]
    assert Run(trained["path"]).score == 1


def test_an_english_encoder_warns_of_a_named_language_in_training_and_answering(meme, table):
    meme("featurize", table, "--encoder", "text")
    train = ("train-head", table, "--out", "runs", "--features", "text", "--head", "linear")
    assert "read only English" not in meme.run(*train).err
    for command in (("predict", "runs", table, "--out", "a.csv"), train):
        assert "--language is de, and these encoders read only English" in meme.run(*command, "--language", "de").err
