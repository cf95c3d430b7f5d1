"""Small image models and dual encoders with seeded random weights, in transformers' real format."""

import string

import transformers
from checkpoints import BERT, bigbird_tokenizer, gemma_tokenizer, image_model

VIT = BERT | {"image_size": 32, "patch_size": 8, "initializer_range": 0.1}
_SQUARE = {"height": 32, "width": 32}
_UNMASKED = {"model_max_length": 16, "model_input_names": ["input_ids"], "padding_side": "right"}
"""As SigLIP's tokenizers are published: the model reads its padding too."""


def vit(folder, model_name="ViTForImageClassification"):
    """As a classifier, it has no pooler."""
    image_model(folder, model_name, transformers.ViTImageProcessor(size=_SQUARE), **VIT)


def resnet(folder):
    processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 64})
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 8, 16, 16], "depths": [1] * 4}
    image_model(folder, "ResNetForImageClassification", processor, **sizes)


def bgr_vit(folder):
    """MobileViT's processor turns the colours to BGR, and does not normalise them."""
    processor = transformers.MobileViTImageProcessor(size={"shortest_edge": 40}, crop_size=32)
    image_model(folder, "ViTModel", processor, **VIT)


def clip(folder):
    letters = string.ascii_lowercase + string.digits + string.punctuation
    pieces = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    words = transformers.CLIPTokenizer({piece: index for index, piece in enumerate(pieces)}, [], model_max_length=24)
    pixels = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    ids = {"bos_token_id": words.bos_token_id, "eos_token_id": words.eos_token_id, "vocab_size": len(words)}
    text = BERT | ids | {"max_position_embeddings": 24}
    processor = transformers.CLIPProcessor(pixels, words)
    image_model(folder, "CLIPModel", processor, text_config=text, vision_config=VIT, projection_dim=24)


def _siglip(folder, name, pixels, words, vision):
    text = BERT | {"vocab_size": len(words), "max_position_embeddings": 16, "bos_token_id": None, "eos_token_id": 1}
    processor = getattr(transformers, f"{name}Processor")(pixels, words)
    image_model(folder, f"{name}Model", processor, text_config=text, vision_config=vision)


def siglip(folder):
    bigbird_tokenizer(folder)
    words = transformers.SiglipTokenizer(str(folder / "spiece.model"), **_UNMASKED)
    _siglip(folder, "Siglip", transformers.SiglipImageProcessor(size=_SQUARE), words, VIT)


def siglip2_naflex(folder):
    """Its processor gives patches, a mask and each image's shape."""
    _siglip(folder, "Siglip2", transformers.Siglip2ImageProcessor(), gemma_tokenizer(**_UNMASKED), BERT)
