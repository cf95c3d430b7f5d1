"""Edits that make a repost of a meme, and captions that make another meme of its picture."""

import io

from PIL import Image, ImageDraw, ImageFont, ImageOps

_VOCABULARY = """when you me my boss cat finally monday coffee never again they said home work school nobody everyone
waiting for the weekend after before trying to explain why still here again just one more day"""
_WORDS = _VOCABULARY.split()


def resized(image, rng):
    scale = rng.uniform(0.5, 1.5)
    return image.resize((round(image.width * scale), round(image.height * scale)), rng.choice([2, 3]))


def cropped(image, rng):
    """Up to a tenth off each side."""
    left, top, right, bottom = (rng.uniform(0, 0.1) for _ in range(4))
    return image.crop((left * image.width, top * image.height, (1 - right) * image.width, (1 - bottom) * image.height))


def recompressed(image, rng):
    image.save(content := io.BytesIO(), "JPEG", quality=rng.randint(15, 60))
    return Image.open(content).convert("RGB")


def watermarked(image, rng):
    """A handle in a corner, on a dark label or not, or faint and large across the middle."""
    handle = f"@{rng.choice(_WORDS)}_memes"
    layer = Image.new("RGBA", image.size)
    draw = ImageDraw.Draw(layer)
    style = rng.choice(["corner", "label", "faint"])
    font = ImageFont.load_default(max(9, min(image.size) * (0.11 if style == "faint" else 0.05)))
    if style == "faint":
        draw.text((image.width / 2, image.height / 2), handle, (255, 255, 255, 100), font, "mm")
    else:
        right, bottom = rng.random() < 0.5, rng.random() < 0.7
        place = (image.width - 4 if right else 4, image.height - 4 if bottom else 4)
        anchor = "lr"[right] + "ad"[bottom]
        if style == "label":
            draw.rectangle(draw.textbbox(place, handle, font, anchor), (0, 0, 0, 200))
        draw.text(place, handle, (255, 255, 255, 230), font, anchor)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def framed(image, rng):
    """Margins, as a screenshot leaves them."""
    across, down = (round(side * rng.uniform(0, 0.12)) for side in image.size)
    frame = Image.new("RGB", (image.width + 2 * across, image.height + 2 * down), rng.choice(["white", "black"]))
    frame.paste(image, (across, down))
    return frame


def in_bars(image, rng):
    """As a phone's screen shows it."""
    upright = (image.width, max(round(image.height * 1.2), image.width * 16 // 9))
    wide = (max(round(image.width * 1.2), image.height * 16 // 9), image.height)
    return resized(ImageOps.pad(image, rng.choice([upright, wide]), color="black"), rng)


def mirrored(image, rng):
    return resized(ImageOps.mirror(image), rng)


def all_four(image, rng):
    for edit in (cropped, watermarked, resized, recompressed):
        image = edit(image, rng)
    return image


EDITS = (resized, cropped, recompressed, watermarked, framed, in_bars, mirrored, all_four)


def captioned(image, rng, style):
    """New words in a `band` above the picture, in a band that will `cover` its top, or `over` it in outline."""
    words = " ".join(rng.choices(_WORDS, k=4))
    font = ImageFont.load_default(image.width / 15)
    band = round(image.width / 6)
    shift = band if style == "band" else 0
    meme = Image.new("RGB", (image.width, image.height + shift))
    meme.paste(image, (0, shift))
    draw = ImageDraw.Draw(meme)
    if style == "over":
        draw.text((meme.width / 2, band / 2), words.upper(), "white", font, "mm", stroke_width=2, stroke_fill="black")
    else:
        draw.rectangle((0, 0, meme.width, band), "white")
        draw.text((meme.width / 2, band / 2), words, "black", font, "mm")
    return meme
