"""Memes drawn from shapes, for the tests that look at pixels."""

import random

from PIL import Image, ImageDraw, ImageFont

CAPTIONS = ("WHEN THE CAT STEALS", "NOBODY SAVES A DOG", "ONE MORE BAD DAY", "IT IS MONDAY AGAIN", "WAIT FOR MY YAK")


def scene(seed):
    rng = random.Random(seed)
    image = Image.new("RGB", (300, 280), tuple(rng.randrange(60, 190) for _ in range(3)))
    draw = ImageDraw.Draw(image)
    for _ in range(70):
        x, y = rng.randrange(-20, 290), rng.randrange(-20, 270)
        box = (x, y, x + rng.randrange(10, 60), y + rng.randrange(10, 60))
        rng.choice([draw.ellipse, draw.rectangle])(box, tuple(rng.randrange(230) for _ in range(3)))
    return image


def drawn_meme(seed, caption, height=0.88):
    image = scene(seed)
    place, font = (image.width / 2, image.height * height), ImageFont.load_default(26)
    ImageDraw.Draw(image).text(place, caption, "white", font, "mm", stroke_width=2, stroke_fill="black")
    return image


def under_band(image, caption):
    framed = Image.new("RGB", (image.width, image.height + 50), "white")
    framed.paste(image, (0, 50))
    ImageDraw.Draw(framed).text((10, 12), caption, "black", ImageFont.load_default(22))
    return framed


def watermarked(image):
    marked = image.copy()
    ImageDraw.Draw(marked).text((4, 4), "@someone", "white", ImageFont.load_default(14))
    return marked


def save_all(folder, images, quality=85):
    folder.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        image.save(folder / f"{name}.jpg", quality=quality)
    return folder
