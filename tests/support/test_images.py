"""Image files that phones, editors and sticker makers write."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin
from samples import FIXTURES

from meme.support.files import content_key
from meme.support.images import UnreadableImageError, as_seen, decode_image, image_key

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8))


def saved(image, kind, **settings):
    image.save(content := io.BytesIO(), kind, **settings)
    return content.getvalue()


def sticker(*colours, outline=None):
    """A bar of each colour on nothing."""
    image = Image.new("RGBA", (40, 40))
    for place, colour in enumerate(colours):
        ImageDraw.Draw(image).rectangle((5, 5 + 15 * place, 35, 12 + 15 * place), colour, outline)
    return image


def animation(kind, *frames):
    return saved(frames[0], kind, save_all=True, append_images=frames[1:], lossless=True)


def card(words):
    image = Image.new("RGB", (96, 48))
    ImageDraw.Draw(image).text((4, 10), words, "white")
    return image


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
@pytest.mark.parametrize("blank", ["black", "white", (0, 0, 0, 0)])
def test_an_animation_that_opens_blank_gives_its_fullest_frame_under_a_new_key(kind, blank):
    full = card("the whole joke")
    frames = [Image.new("RGBA", full.size, blank), full.point(lambda level: level // 8), full, card("the")]
    frames[0].paste("grey", (0, 0, 96, 8))
    content = animation(kind, *(frame.convert("RGBA") for frame in frames))
    assert np.abs(np.asarray(decode_image(content), int) - full).max() <= 16
    assert np.array_equal(as_seen(opened := Image.open(io.BytesIO(content))), decode_image(content))
    assert opened.tell() == 0 and image_key(content) != content_key(content)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_other_animations_keep_their_first_frame_and_their_key(kind):
    for frames in ([card("first"), card("a longer second")], [card(""), Image.new("RGB", (96, 48), "white")]):
        content = animation(kind, *frames)
        assert np.array_equal(decode_image(content), Image.open(io.BytesIO(content)).convert("RGB"))
        assert image_key(content) == content_key(content)


def test_an_animation_that_is_cut_short_gives_the_best_of_its_whole_frames():
    content = animation("GIF", card(""), card("words"), NOISE.resize((96, 48)))
    assert np.array_equal(decode_image(content[:-500]), card("words"))


def test_heic_is_read():
    image = decode_image((FIXTURES / "red_and_blue.heic").read_bytes())
    assert image.size == (64, 48) and image.getpixel((9, 9)) == pytest.approx((200, 30, 30), abs=5)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_pillow_turns_it_even_beside_a_tag_of_the_wrong_type(orientation):
    def exif(*tags):
        return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + b"".join(tags) + bytes(4)

    turn, odd = struct.pack("<HHII", 0x112, 3, 1, orientation), struct.pack("<HHI4s", 0x11A, 2, 3, b"72")
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(NOISE, "JPEG", exif=exif(turn)))))
    assert np.array_equal(decode_image(saved(NOISE, "JPEG", exif=exif(turn, odd))), expected)


def test_huge_or_broken_metadata_costs_no_picture():
    history = PngImagePlugin.PngInfo()
    history.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    for settings in ({"icc_profile": bytes(3_000_000)}, {"pnginfo": history}, {"exif": b"Exif\0\0junk junk"}):
        assert np.array_equal(decode_image(saved(NOISE, "PNG", **settings)), NOISE)
    jpeg = saved(NOISE, "JPEG")
    cut_profile = b"\xff\xe2\x00\x0eICC_PROFILE\0"
    assert np.array_equal(decode_image(jpeg[:2] + cut_profile + jpeg[2:]), decode_image(jpeg))
    with pytest.raises(UnreadableImageError, match="truncated"):
        decode_image(jpeg[:-200])


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP", "TIFF"])
@pytest.mark.parametrize("colours", [["white"], ["yellow"], ["white", "black"]])
def test_light_lettering_on_nothing_stays_visible_under_a_new_key(kind, colours):
    content = saved(sticker(*colours), kind, lossless=True)
    grey = np.asarray(decode_image(content).convert("L"), int)
    assert all(abs(grey[8 + 15 * place, 20] - grey[0, 0]) > 100 for place in range(len(colours)))
    assert image_key(content) != content_key(content)


@pytest.mark.parametrize(
    "image", [sticker("black"), sticker("red"), sticker("white", outline="black"), sticker(), NOISE.convert("RGBA")]
)
def test_other_images_keep_their_pixels_and_their_key(image):
    content = saved(image, "PNG")
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    assert np.array_equal(decode_image(content), on_white) and image_key(content) == content_key(content)
