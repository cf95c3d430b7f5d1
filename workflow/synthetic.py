"""Drawing synthetic memes about fictional characters."""

import io
import json
import random
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ..support.files import write_atomically
from ..tasks.roles import ROLES

_CAST = {
    "captain zorp": "#e4572e",
    "mayor fizzle": "#f3a712",
    "doctor quill": "#a8c686",
    "baron grumble": "#669bbc",
    "lady pickle": "#b388eb",
    "robot nib": "#8ac6d0",
    "granny bolt": "#f4acb7",
    "sir wobble": "#ddb892",
}
_LINES = {
    "hero": (
        "{} saves the day again",
        "thank you {} for the rescue",
        "{} bravely protects us all",
        "brave {} fixed the dam",
    ),
    "villain": (
        "{} stole all the cookies",
        "evil {} wrecks the town",
        "{} lied and cheated again",
        "never trust wicked {}",
    ),
    "victim": (
        "poor {} lost everything",
        "{} got robbed and cried",
        "{} suffers for no reason",
        "they left poor {} behind",
    ),
    "other": ("{} is having lunch", "meanwhile {} waits for a bus", "{} reads the paper", "{} was there too"),
}
_SIDE = 448


def _draw(lines: list[str], cast: list[str], roles: list[str]) -> bytes:
    image = Image.new("RGB", (_SIDE, _SIDE), "#29335c")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(28)
    for place, (name, role) in enumerate(zip(cast, roles, strict=True)):
        x, y = _SIDE * (2 * place + 1) // (2 * len(cast)), _SIDE // 2 - 8
        draw.circle((x, y), 80, fill=_CAST[name])
        for side in (-1, 1):
            draw.circle((x + 28 * side, y - 18), 9, fill="black")
            if role == "villain":
                draw.line((x + 48 * side, y - 48, x + 12 * side, y - 30), fill="black", width=6)
        if role == "other":
            draw.line((x - 30, y + 35, x + 30, y + 35), fill="black", width=6)
        elif role == "victim":
            draw.arc((x - 36, y + 26, x + 36, y + 76), 200, 340, fill="black", width=6)
        else:
            draw.arc((x - 42, y - 6, x + 42, y + 52), 20, 160, fill="black", width=6)
    for line, y in zip(lines, (56, _SIDE - 78), strict=False):
        draw.multiline_text((_SIDE // 2, y), textwrap.fill(line, 22), "white", font, anchor="mm", align="center")
    draw.text((_SIDE - 6, _SIDE - 6), "synthetic", "#8890b0", ImageFont.load_default(13), anchor="rb")
    image.save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def draw_memes(folder: Path, train: int = 96, val: int = 32, test: int = 8) -> None:
    """A data set in the HVVMemes layout. Labels follow from the caption templates."""
    rng = random.Random(0)
    for split, count in (("train", train), ("val", val), ("unseen_test", test)):
        records = []
        for index in range(count):
            cast = rng.sample(list(_CAST), rng.choice((1, 1, 2)))
            roles = [ROLES[index % len(ROLES)], rng.choice(ROLES)][: len(cast)]
            lines = [rng.choice(_LINES[role]).format(name).upper() for name, role in zip(cast, roles, strict=True)]
            file = f"synthetic_{split}_{index}.png"
            write_atomically(folder / "images" / file, _draw(lines, cast, roles))
            lists = {role: [name for name, given in zip(cast, roles, strict=True) if given == role] for role in ROLES}
            records.append(
                {"OCR": "\n".join(lines), "image": file, **({"entity_list": cast} if "test" in split else lists)}
            )
        write_atomically(
            folder / "annotations" / f"{split}.jsonl", "".join(json.dumps(record) + "\n" for record in records)
        )
