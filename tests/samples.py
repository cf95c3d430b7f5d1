"""Small data sets whose labels follow from their text and colours."""

import csv
import json
import random
from pathlib import Path

import numpy as np
from PIL import Image

FIXTURES = Path(__file__).parent / "fixtures"
ROLES = ("hero", "villain", "victim", "other")
VERBS = dict(zip(ROLES, ("saves", "steals", "suffers", "walks"), strict=True))
ANIMALS = ("cat", "dog", "fox", "owl", "bee", "ant", "elk", "yak")
COLOURS = ((220, 30, 30), (30, 30, 220), (30, 220, 30), (230, 230, 40))
CATEGORIES = ("Support_Multimodal", "Support_Text", "Insufficient_Multimodal", "Insufficient_Text", "Refute")


def picture(path, colour, seed, size=(48, 40)):
    noise = np.random.default_rng(seed).integers(-25, 25, (size[1], size[0], 3))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((noise + colour).clip(0, 255).astype(np.uint8)).save(path)


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_table(path, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(rows)


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def rewrite(path, rows, separator=","):
    write_table(Path(path), [list(rows[0]), *(row.values() for row in rows)], separator)


def roles_data(folder, train=64, val=32, test=8, telling_text=True, bystanders=True):
    """The image's colour, and by default the verb, give the first entity's role. `town` is always other."""
    rng, number = random.Random(0), 0
    for split, count in (("train", train), ("val", val), ("unseen_test", test)):
        records = []
        for index in range(count):
            role, animal, number = ROLES[index % 4], rng.choice(ANIMALS), number + 1
            picture(folder / "images" / f"{number}.png", COLOURS[index % 4], number)
            lists = {name: [animal] * (name == role) for name in ROLES}
            lists["other"] += ["town"] * (bystanders and rng.random() < 0.5)
            entities = (
                {"entity_list": [name for names in lists.values() for name in names]} if "test" in split else lists
            )
            text = f"the {animal} {VERBS[role] if telling_text else 'is'} {rng.randrange(10**4)}"
            records.append({"OCR": text, "image": f"{number}.png", **entities})
        write_lines(folder / "annotations" / f"{split}.jsonl", records)
    return folder


def table_data(folder, train=60, val=30, test=6):
    number = 0
    for split, count in (("train", train), ("val", val), ("test", test)):
        rows = [["id", "image", "text", *["label"] * (split != "test")]]
        for index in range(count):
            number += 1
            picture(folder / "img" / f"{number}.png", COLOURS[index % 2], number)
            text = f"the {ANIMALS[number % 7]} is {('bad', 'good')[index % 2]} {number}"
            rows.append(
                [
                    f"{number:03}",
                    f"img/{number}.png",
                    text,
                    *[("Harmful", "not harmful")[index % 2]] * (split != "test"),
                ]
            )
        if count:
            write_table(folder / f"{split}.csv", rows)
    return folder


def claims_data(folder, train=60, val=40, test=5, filler=2, emphasis=1):
    """Factify 2's layout. The verdict is the document's last sentence, after `filler` sentences."""
    number = 0
    for split, count in (("train", train), ("val", val), ("test", test)):
        rows = [["", "claim", "claim_image", "document", "document_image", "Category", "Claim OCR", "Document OCR"]]
        for index in range(count):
            category, number = CATEGORIES[index % 5], number + 1
            claim = f"the {ANIMALS[number % 8]} walks {number}"
            verdict = {"Sup": "true true true", "Ins": "said said said", "Ref": "false false hoax"}[category[:3]]
            echo = " ".join([claim] * {"Sup": 6, "Ins": 0, "Ref": 1}[category[:3]])
            document = (
                "filler filler filler filler filler filler.\n" * filler
                + f"{echo} and the story is {' '.join([verdict] * emphasis)}."
            )
            picture(folder / "images" / f"c{number}.png", COLOURS[0], number)
            picture(folder / "images" / f"d{number}.png", COLOURS["Multimodal" not in category], number)
            images = f"images/c{number}.png", f"images/d{number}.png"
            rows.append([index, claim, images[0], document, images[1], category, "", ""])
        write_table(folder / f"{split}.csv", [row[:5] + row[6:] for row in rows] if split == "test" else rows, "\t")
    return folder


CODEBOOK = """question = "Does the meme attack anyone?"

[classes]
harmful = "It insults or threatens."
harmless = "It targets nobody."
"""


def coded_folder(folder, count=6):
    """Bare pictures with a codebook beside them. Every third is red, and so harmful."""
    for number in range(count):
        picture(folder / f"{number}.png", COLOURS[number % 3 > 0], number)
    folder.with_name(f"{folder.name}.codebook.toml").write_text(CODEBOOK)
    return folder
