"""`meme search`, `meme group` and `meme vectors`."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from drawings import CAPTIONS, drawn_meme, save_all
from PIL import Image
from samples import COLOURS, picture, read_lines, write_table
from scipy.stats import zscore
from sklearn.metrics.pairwise import cosine_similarity

from meme import study
from meme.featurize.corpus import Corpus
from meme.featurize.defaults import default_encoder
from meme.study.groups import find_groups
from meme.study.memes import FieldVectors, Memes
from meme.study.search import SearchIndex, best_first, standard_scores
from meme.study.themes import telling_words
from meme.study.word_index import WordIndex
from meme.study.wordings import by_wording
from meme.tasks.relations import Pictures

HEADINGS = ["id", "image", "text", "source"]


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def cache_files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.h5")}


@pytest.fixture
def unlabelled(tmp_path):
    """Eight red memes about a cat, six blue ones about a dog, and two rows that each lack something."""
    rows = []
    for number in range(14):
        is_dog = number >= 8
        picture(tmp_path / "data" / f"{number}.png", COLOURS[is_dog], number)
        text = f"the {'dog saves town' if is_dog else 'cat steals story'} {number}"
        rows.append([f"m{number}", f"{number}.png", text, "=forum"])
    picture(tmp_path / "data" / "mute.png", COLOURS[0], 99)
    rows += [["mute", "mute.png", "", "blog"], ["blind", "", "the dog saves town", "blog"]]
    write_table(tmp_path / "data" / "memes.csv", [HEADINGS, *rows])
    return tmp_path / "data" / "memes.csv"


@pytest.fixture
def folder(tmp_path):
    images = {"a": drawn_meme(1, CAPTIONS[0]), "b": drawn_meme(1, CAPTIONS[1]), "c": drawn_meme(2, CAPTIONS[2])}
    return save_all(tmp_path / "memes", images | {"d": images["a"].resize((200, 187))})


@pytest.mark.parametrize("length", [1, 3000])
def test_the_best_of_many_near_copies_are_in_the_order_of_their_cosines(length):
    """The longer vectors' products would overflow float16."""
    random = np.random.default_rng(0)
    matrix = random.normal(size=(3000, 64))
    matrix[:200] = matrix[0] + random.normal(0, 0.1, (200, 64))
    matrix = (length * matrix / 8).astype(np.float16)
    lengths = np.linalg.norm(matrix.astype(np.float32), axis=1)
    scores = standard_scores(FieldVectors(None, matrix, lengths, np.arange(3000)), matrix[0])
    expected = zscore(cosine_similarity(matrix[:1].astype(float), matrix.astype(float))[0])
    np.testing.assert_allclose(scores, expected, atol=2e-3)
    np.testing.assert_allclose(scores[:200], expected[:200], atol=1e-4)
    assert best_first(scores, 20).tolist() == np.argsort(-expected)[:20].tolist()


def test_search_by_image_ranks_by_cosine_and_stores_no_query(meme, unlabelled, tmp_path):
    corpus = Corpus.open(unlabelled)
    stored = corpus.vectors(default_encoder("clip-image", corpus), "image")[:15]
    meme("search", unlabelled, "cat")
    picture(tmp_path / "query.png", COLOURS[1], 500)
    before = cache_files(tmp_path / "cache")
    finished = meme.run("search", unlabelled, "--like", "query.png", "--out", "found.jsonl")
    assert cache_files(tmp_path / "cache") == before
    assert "1 memes have no image" in finished.err

    (encoder,) = corpus.encode([default_encoder("clip-image", corpus)])
    query = corpus.embed_images(encoder, [Image.open("query.png")])
    expected = dict(zip(corpus.data.ids, zscore(cosine_similarity(query, stored)[0]), strict=False))
    found = read_lines(Path("found.jsonl"))
    assert {row["id"]: row["score"] for row in found} == pytest.approx(expected, abs=0.02)
    assert [row["score"] for row in found] == sorted((row["score"] for row in found), reverse=True)
    assert {row["image"] for row in found[:6]} == {f"{number}.png" for number in range(8, 14)}


def test_search_by_words_reads_captions_and_pictures_and_joins_an_image(meme, unlabelled):
    def scores(*query):
        return {row["id"]: row["score"] for row in meme("search", unlabelled, *query)["results"]}

    words = scores("Story, 3!")
    assert next(iter(words)) == "m3"
    assert {"mute", "blind"} <= words.keys()
    like = ["--like", unlabelled.with_name("9.png")]
    image, both = scores(*like), scores("Story, 3!", *like)
    assert next(iter(image)) == "m9"
    assert both == pytest.approx({name: (words[name] + image[name]) / 2 for name in image}, abs=1e-3)


def test_each_rare_word_counts_by_itself_and_a_common_one_hardly():
    captions = ["5G did it", "towers cause virus", *(f"virus cause {n % 7}" for n in range(97)), "nothing of that"]
    index = WordIndex(captions)
    scores = index.scores("5g TOWERS cause virus")
    # All have three words, so a word that one caption has gives it the whole bonus.
    assert scores[[0, 1, 2, -1]] == pytest.approx([6, 6, 0, 0], abs=1e-3)
    assert index.scores("virus cause").max() < 1e-3 and not index.scores("?").any()


def test_a_rare_phrase_of_common_words_counts_as_one_word():
    captions = ["stay at home", *["at home stay"] * 50]
    assert WordIndex(captions).scores("Stay at home!")[:2] == pytest.approx([6, 0], abs=1e-3)


def test_search_writes_each_format_for_bare_images(meme, folder):
    for suffix in ("csv", "jsonl", "parquet", "html"):
        results = meme("search", folder, "--like", folder / "c.jpg", "--top", 2, "--out", f"found.{suffix}")["results"]
    assert [list(row) for row in results] == [["id", "image", "score"]] * 2
    assert results[0]["image"] == "c.jpg"
    assert read_lines(Path("found.jsonl")) == pyarrow.parquet.read_table("found.parquet").to_pylist() == results
    assert read_csv("found.csv") == [{name: str(cell) for name, cell in row.items()} for row in results]
    assert Path("found.html").read_text().count("data:image/webp") == 2
    assert study.search(folder, like=Image.open(folder / "c.jpg"), top=2)["results"] == results


def test_an_index_of_what_is_cached_so_far_grows_with_the_cache(hub, unlabelled):
    corpus = Corpus.open(unlabelled)
    assert not len(best_first(SearchIndex.build(corpus, encode=False).scores("cat")))
    Memes.of(corpus).encode([2, 9, 15])
    index = SearchIndex.build(corpus, encode=False)
    assert np.flatnonzero(index.searchable).tolist() == [2, 9, 15]
    assert best_first(index.scores(row=9)).tolist() == [9, 2]
    assert best_first(index.scores(row=15))[0] == 15


@pytest.mark.parametrize("seed", range(5))
def test_the_best_few_are_the_head_of_a_full_stable_sort(seed):
    noise = np.random.default_rng(seed)
    scores = noise.choice([-np.inf, 0.0, 1.0, 2.0, 3.0], 30)
    ranked = sorted((row for row in range(30) if scores[row] > -np.inf), key=lambda row: -scores[row])
    for top in (1, 7, 29, 30, 50, None):
        assert best_first(scores, top).tolist() == ranked[:top]


def test_a_meme_with_no_entity_is_searched_and_its_vectors_are_exported(meme, roles):
    table = roles / "annotations" / "train.jsonl"
    picture(roles / "images" / "lone.png", COLOURS[0], 777)
    lone = {"OCR": "a lone key", "image": "lone.png", "hero": [], "villain": [], "victim": [], "other": []}
    table.write_text(table.read_text() + json.dumps(lone) + "\n")
    found = meme("search", roles, "lone key", "--top", 200)["results"]
    assert "lone.png" in [row["image"] for row in found[:3]]
    assert len(found) == 105
    meme("cache", "export", roles, "--out", "exported")
    for image in (roles / "images").iterdir():
        image.unlink()
    assert meme("search", roles, "lone key", "--top", 200, "--cache", "exported")["results"] == found


def test_group_keeps_reposts_and_templates_apart_and_leaves_blanks(meme, folder):
    result = meme("group", folder, "--out", "groups.csv")
    rows = read_csv("groups.csv")
    assert list(rows[0]) == ["id", "image", "repost", "template", "theme"]
    assert [list(row.values())[1:] for row in rows] == [
        ["a.jpg", "1", "1", ""],
        ["b.jpg", "", "1", ""],
        ["c.jpg", "", "", ""],
        ["d.jpg", "1", "1", ""],
    ]
    assert result["reposts"] == {"groups": 1, "memes": 2, "largest": 2}
    meme("group", folder, "--out", "groups.parquet")
    assert pyarrow.parquet.read_table("groups.parquet")["repost"].to_pylist() == [1, None, None, 1]


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        ("My cat has FIXED the old ladder again!", True),
        ("the old ladder again my cat has fixed", True),
        ("my cat hasfixed the old laddcr again funnycats.com", True),
        ("my cat has fixed the old ladder again @tom lol", True),
        ("my cat has fixed the old window again", False),
        ("my cat has fixed the old ladder again and then the roof fell in on us", False),
    ],
)
def test_captions_decide_between_a_repost_and_a_template(other, is_same):
    captions, files = ["my cat has fixed the old ladder again", other, ""], [b"a", b"b", b"c"]
    like_a_template = Pictures(np.array([0, -1, 0]), np.array([0, 0, 0]))
    found = by_wording(like_a_template, captions, files)
    assert found.repost.tolist() == [0, 0 if is_same else -1, 0] and (found.template >= 0).all() != is_same


def test_other_words_part_look_alikes_unless_they_are_titles_or_the_file_is_one():
    pair = Pictures(np.array([0, 0]), np.array([-1, -1]))
    captions = ["今天天气很好", "明年我要出国"]
    assert [each.tolist() for each in by_wording(pair, captions, [b"a", b"b"])] == [[-1, -1], [0, 0]]
    assert by_wording(pair, captions, [b"a", b"a"]).repost.tolist() == [0, 0]
    many = Pictures(np.arange(24) // 2, np.full(24, -1))
    assert by_wording(many, captions * 12, [bytes([n]) for n in range(24)]).repost.tolist() == many.repost.tolist()


def test_a_theme_is_named_only_by_words_that_many_of_its_memes_have():
    layout = [f"years {n}" if n < 5 else f"thing{n}" for n in range(184)]
    topic = [f"mask thing{n}" if n < 60 else f"thing{n}" for n in range(184)]
    assert telling_words([layout, topic]) == [[], ["mask"]]


def test_themes_have_their_memes_and_words_whatever_the_order_of_rows(meme, unlabelled):
    cats, dogs = meme("group", unlabelled, "--out", "groups.jsonl")["themes"]
    theme_of = {row["id"]: row["theme"] for row in read_lines(Path("groups.jsonl"))}
    assert theme_of == {f"m{number}": 1 + (number >= 8) for number in range(14)} | {"mute": 1, "blind": 2}
    assert (cats["words"], dogs["words"]) == (["cat", "steals", "story"], ["dog", "saves", "town"])
    assert [theme_of[name] for name in cats["typical"] + dogs["typical"]] == [1] * 4 + [2] * 4

    backward = unlabelled.with_name("backward.csv")
    write_table(backward, [HEADINGS, *(row.values() for row in read_csv(unlabelled)[::-1])])
    first, second = (find_groups(Memes.of(Corpus.open(table)), 5).theme for table in (unlabelled, backward))
    assert first.tolist() == second[::-1].tolist()
    meme("group", unlabelled, "--out", "groups.html")
    assert "dog, saves, town" in Path("groups.html").read_text()


def test_themes_of_bare_images_take_their_words_from_ocr(meme, tmp_path):
    words = [["CAT STEALS FISH", "CAT STEALS MILK"], ["DOG SAVES BOYS", "DOG SAVES HOME"]]
    images = {text: drawn_meme(seed, text, 0.2) for seed in (0, 1) for text in words[seed]}
    images["the same words elsewhere"] = drawn_meme(0, words[0][0], 0.8)
    found = meme("group", save_all(tmp_path / "bare", images), "--themes", 2)
    assert sorted(theme["words"] for theme in found["themes"]) == [["cat", "steals"], ["dog", "saves"]]
    assert found["reposts"]["memes"] == 2 and found["templates"]["wordings"] == 4


def test_telling_words_are_common_in_one_theme_only():
    first = ["Virus: wear a mask", "the virus mask", "virus, the MASK, wear it", "virus once"]
    second = ["the virus 口罩", "virus 口罩", "virus"]
    assert telling_words([first, second]) == [["mask", "wear"], ["口", "罩"]]


def test_vectors_are_the_cached_ones_beside_the_users_columns(meme, unlabelled):
    finished = meme.run("vectors", unlabelled, "--encoder", "clip", "--out", "vectors.parquet")
    assert "1 memes have no image" in finished.err
    table = pyarrow.parquet.read_table("vectors.parquet")
    assert table.column_names == [*HEADINGS, "vector", "text_vector"]
    assert table.select(HEADINGS).to_pylist() == read_csv(unlabelled)[:15]
    corpus = Corpus.open(unlabelled)
    clip = default_encoder("clip", corpus)
    assert np.array_equal(table["vector"].to_pylist(), corpus.vectors(clip, "image")[:15])
    assert table["text_vector"].to_pylist() == [*corpus.vectors(clip, "text")[:14].tolist(), None]

    meme("vectors", unlabelled, "--encoder", "text", "--out", "vectors.csv")
    last = read_csv("vectors.csv")[-2]
    assert last["source"] == "'=forum"
    assert json.loads(last["vector"]) == corpus.vectors(default_encoder("text", corpus), "text")[13].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", " "], "Give words"),
        (["search", "cat", "--top", 0], "--top must be"),
        (["search", "--like", "absent.png"], "Cannot read --like absent.png"),
        (["search", "--like", "data/memes.csv"], "not an image"),
        (["search", "cat", "--out", "found.txt"], r"\.csv, \.jsonl, \.parquet, \.html"),
        (["group", "--out", "data/memes.csv", "--overwrite"], "is the data itself"),
        (["group", "--themes", 0], "--themes must be"),
        (["vectors", "--encoder", "ocr", "--out", "vectors.parquet"], "gives no vector"),
    ],
)
def test_a_bad_request_is_refused_before_any_encoding(meme, unlabelled, tmp_path, arguments, message):
    command, *rest = arguments
    assert re.search(message, meme.fails(command, unlabelled, *rest))
    assert not cache_files(tmp_path / "cache")


def test_a_broken_image_stops_grouping_until_it_is_allowed(meme, folder):
    (folder / "e.jpg").write_text("not found")
    assert "e.jpg" in meme.fails("group", folder, "--out", "groups.csv")
    meme("group", folder, "--out", "groups.csv", "--allow-missing-images")
    assert [row["repost"] for row in read_csv("groups.csv")] == ["1", "", "", "1", ""]
    assert "already exists" in meme.fails("group", folder, "--out", "groups.csv")


def test_more_memes_than_a_page_holds_are_refused(meme, folder, monkeypatch):
    monkeypatch.setattr("meme.study.listing._MOST_IN_A_PAGE", 3)
    assert "at most 3 memes" in meme.fails("group", folder, "--out", "groups.html")
    assert "at most 3 memes" in meme.fails("search", folder, "cat", "--out", "found.html")


def test_words_that_the_encoders_cannot_read_get_a_warning(meme, folder):
    assert "do not look English" in meme.run("search", folder, "कुत्ता").err
    assert "do not look English" not in meme.run("search", folder, "कुत्ता", "--language", "hi").err
