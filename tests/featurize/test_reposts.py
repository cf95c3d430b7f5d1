"""Reposts and templates are told by pixels, and folds keep reposts together wherever the cache goes."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import faults
import numpy as np
import pytest
from drawings import CAPTIONS, drawn_meme, save_all, scene, under_band, watermarked
from PIL import Image, ImageFilter, ImageOps
from samples import write_table

from meme.cache import Writer
from meme.featurize.corpus import Corpus
from meme.featurize.reposts import cached as reposts
from meme.featurize.reposts.cached import find_copies
from meme.featurize.reposts.candidates import candidate_pairs
from meme.featurize.reposts.sketches import pack


def copies(images):
    """The reposts and the templates, each as a set of sets of names."""
    found = find_copies(Corpus.from_records([{"image": image} for image in images.values()]))
    names = np.array(list(images))
    return [{frozenset(names[groups == group]) for group in range(groups.max() + 1)} for groups in found]


def test_edited_copies_are_reposts_and_other_words_make_a_template(tmp_path):
    first = drawn_meme(1, CAPTIONS[0])
    save_all(tmp_path, {"poor": first}, quality=15)
    edits = {
        "first": first,
        "small": first.resize((160, 150)),
        "cropped": first.crop((24, 20, 290, 272)),
        "marked": watermarked(first),
        "framed": ImageOps.expand(first, 25, "black"),
        "recompressed": Image.open(tmp_path / "poor.jpg"),
    }
    reworded = {"second": drawn_meme(1, CAPTIONS[1]), "third": drawn_meme(1, CAPTIONS[2]).resize((400, 373))}
    same_words = {f"other {seed}": drawn_meme(seed, CAPTIONS[0]) for seed in (2, 3, 4)}
    assert copies(edits | reworded | same_words) == [{frozenset(edits)}, {frozenset(edits | reworded)}]


@pytest.mark.parametrize("seed", range(4))
def test_any_mild_crop_and_resizing_is_a_repost(seed):
    rng, first = random.Random(seed), drawn_meme(seed, CAPTIONS[seed])
    left, top, right, bottom = (rng.randrange(20) for _ in range(4))
    cropped = first.crop((left, top, first.width - right, first.height - bottom))
    edited = ImageOps.scale(cropped, rng.uniform(0.6, 1.6))
    assert copies({"first": first, "edited": edited}) == [{frozenset(["first", "edited"])}, set()]


def test_a_blank_template_does_not_join_the_memes_made_from_it():
    made = {caption: under_band(scene(1), caption) for caption in CAPTIONS[:2]}
    made |= {caption: drawn_meme(1, caption) for caption in CAPTIONS[2:]}
    assert copies({"blank": scene(1), **made}) == [set(), {frozenset(["blank", *made])}]


def test_a_collage_does_not_chain_two_templates():
    left, right = ({f"{seed} {text}": drawn_meme(seed, text) for text in CAPTIONS[:2]} for seed in (1, 2))
    collage = Image.new("RGB", (600, 280))
    collage.paste(drawn_meme(1, CAPTIONS[0]))
    collage.paste(drawn_meme(2, CAPTIONS[0]), (300, 0))
    same, templates = copies({**left, **right, "collage": collage})
    assert not same
    assert {group - {"collage"} for group in templates} == {frozenset(left), frozenset(right)}


def test_a_collage_does_not_chain_two_lone_pictures():
    collage = Image.new("RGB", (600, 280))
    collage.paste(drawn_meme(1, CAPTIONS[0]))
    collage.paste(drawn_meme(2, CAPTIONS[0]), (300, 0))
    _, templates = copies({"left": drawn_meme(1, CAPTIONS[0]), "right": drawn_meme(2, CAPTIONS[0]), "both": collage})
    assert templates in ({frozenset(["left", "both"])}, {frozenset(["right", "both"])})


@pytest.mark.parametrize("seed", range(3))
def test_a_copy_in_wide_bars_or_mirrored_is_a_repost(seed):
    first = drawn_meme(seed, CAPTIONS[seed])
    edits = {
        "first": first,
        "upright": ImageOps.pad(first, (270, 600), color="black"),
        "wide": ImageOps.pad(ImageOps.expand(first, 20, "white"), (800, 300), color="black"),
        "mirrored": ImageOps.mirror(first),
    }
    assert copies(edits | {"other": drawn_meme(seed + 5, CAPTIONS[seed])}) == [{frozenset(edits)}, set()]


def test_templates_are_ordered_by_their_wordings():
    wording, picture = np.array([0, 0, 0, 0, 1, 2, 3, 4, 5, 5, -1]), np.array([0, 0, 0, 0, 0, 1, 1, 1, 2, 2, -1])
    assert reposts.as_pictures(wording, picture).template.tolist() == [1] * 5 + [0] * 3 + [-1] * 3


def test_plain_dim_or_tiny_pictures_are_not_all_alike():
    images = {colour: Image.new("RGB", (90, 90), colour) for colour in ("white", "black", "red")}
    images |= {"dot": Image.new("RGB", (1, 1)), "thread": Image.new("RGB", (3000, 2))}
    for seed in (1, 2, 3):
        dim = scene(seed).point(lambda level: level // 3).filter(ImageFilter.GaussianBlur(2))
        images[f"dim {seed}"] = under_band(dim, CAPTIONS[0])
    assert copies(images) == [set(), set()]


def test_a_rare_landmark_outweighs_the_many_of_a_popular_template():
    noise = np.random.default_rng(0)
    template = noise.integers(0, 2**64, 40, np.uint64)
    captions = noise.integers(0, 2**64, (300, 3), np.uint64)
    captions[250] = captions[17]
    pairs = candidate_pairs([np.concatenate([template, caption]) for caption in captions])
    assert pairs[0].tolist() == [17, 250]
    assert len(pairs) < 10 * len(captions)


@pytest.fixture
def reposted(tmp_path):
    """Only the pixels say that the last two rows repeat the first two."""
    images = {str(seed): drawn_meme(seed, CAPTIONS[seed % 5]) for seed in range(6)}
    images |= {"6": images["0"].resize((200, 187)), "7": images["1"].crop((15, 15, 300, 280))}
    save_all(tmp_path / "data", images)
    rows = [[name, f"{name}.jpg", f"text {name}", ["good", "bad"][int(name) % 2]] for name in images]
    write_table(tmp_path / "data" / "train.csv", [["id", "image", "text", "label"], *rows])
    write_table(tmp_path / "data" / "shuffled.csv", [["id", "image", "text", "label"], *rows[::-1]])
    return tmp_path / "data" / "train.csv"


TOGETHER = [0, 1, 2, 3, 4, 5, 0, 1]


def test_folds_keep_reposts_together_in_any_row_order(reposted):
    assert Corpus.open(reposted).groups.tolist() == TOGETHER
    forward = reposts.find_copies(Corpus.open(reposted)).repost
    backward = reposts.find_copies(Corpus.open(reposted.with_name("shuffled.csv"), "another cache")).repost
    assert backward[::-1].tolist() == forward.tolist()


def test_an_exported_cache_gives_the_same_groups_without_the_images(meme, reposted, tmp_path, capsys):
    meme("featurize", reposted, "--encoder", "text")
    meme("cache", "export", reposted, "--out", "exported")
    for image in reposted.parent.glob("*.jpg"):
        image.unlink()
    assert [path.name for path in (tmp_path / "exported" / reposts.FINGERPRINT).glob("*/")] == ["image-copies"]
    laptop = Corpus.open(reposted, "exported")
    assert laptop.groups.tolist() == TOGETHER
    assert laptop.where(lambda item: str(item.id) != "1").groups.tolist() == [0, 1, 2, 3, 4, 0, 5]
    shutil.rmtree(tmp_path / "exported" / reposts.FINGERPRINT)
    assert Corpus.open(reposted, "exported").groups.tolist() == list(range(8))
    assert "8 images are not on this machine" in capsys.readouterr().err


def test_pruning_keeps_the_sketches_in_use(meme, reposted):
    def sketches():
        return sum(store["entries"] for store in meme("cache", "list")["stores"] if store["output"] == "image-sketch-2")

    copies({"one": scene(20), "two": scene(21)})
    find_copies(Corpus.open(reposted))
    assert sketches() == 10
    meme("cache", "prune", "--keep", reposted, "--yes")
    assert sketches() == 8
    meme("cache", "prune", "--encoder", "reposts", "--yes")
    assert sketches() == 0


def test_an_older_sketch_stands_in_for_an_image_that_is_gone(meme, reposted, tmp_path):
    meme("featurize", reposted, "--encoder", "text")
    corpus = Corpus.open(reposted)
    corpus.files.save()
    corpus.cache.describe(reposts.FINGERPRINT, reposts._DESCRIPTION)
    older = Writer(tmp_path / "cache" / reposts.FINGERPRINT / "image-sketch")
    for path, key in corpus.files.keys.items():
        older.add(key, np.frombuffer(pack(np.asarray(Image.open(path).convert("L").resize((165, 155)))), "u1")[:, None])
        Path(path).unlink()
    older.flush()
    meme("cache", "prune", "--keep", reposted, "--yes")
    assert Corpus.open(reposted).groups.tolist() == TOGETHER


def test_damaged_sketches_are_made_again(reposted, tmp_path):
    find_copies(Corpus.open(reposted))
    for shard in (tmp_path / "cache" / reposts.FINGERPRINT).rglob("*.h5"):
        shard.write_bytes(shard.read_bytes()[:300])
    assert Corpus.open(reposted).groups.tolist() == TOGETHER


def test_a_cache_that_cannot_be_written_gives_the_same_groups(reposted, tmp_path, monkeypatch):
    find_copies(Corpus.open(reposted).where(lambda item: int(item.id) < 4))
    before = sorted((tmp_path / "cache").rglob("*.h5"))
    faults.make_read_only(tmp_path / "cache", monkeypatch)
    assert Corpus.open(reposted).groups.tolist() == TOGETHER
    assert sorted((tmp_path / "cache").rglob("*.h5")) == before


def test_a_second_call_loads_neither_torch_nor_opencv(reposted):
    find_copies(Corpus.open(reposted))
    program = (
        "import sys; from meme.featurize.corpus import Corpus; "
        "print(Corpus.open(sys.argv[1]).groups.tolist(), {'torch', 'cv2'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", program, reposted], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == f"{TOGETHER} set()"
