"""All that is known of the default checkpoints on the Hugging Face hub."""

from typing import NamedTuple


class Published(NamedTuple):
    licence: str = "not known to meme: see where it came from"
    """As the checkpoint's page on the hub states it."""
    reference: str = ""
    """A key in the report's references.bib."""
    commit: str | None = None
    """The one that meme was tested with, and fetches."""
    english_only: bool = False
    """Whether an encoder of texts knows no other language."""


PUBLISHED = {
    "FacebookAI/roberta-base": Published("MIT", "liu2019roberta", "e2da8e2f811d1448a5b465c236feacd80ffbac7b"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": Published(
        "Apache-2.0", "allal2025smollm2", "12fd25f77366fa6b3b4b768ec3050bf629380bac", english_only=True
    ),
    "HuggingFaceTB/SmolVLM-256M-Instruct": Published(
        "Apache-2.0", "marafioti2025smolvlm", "d039ab0d4b9311b617e8ffec1d06c8464364aeb3", english_only=True
    ),
    "dslim/bert-base-NER": Published(
        "MIT", "devlin2018bert", "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc", english_only=True
    ),
    "facebook/bart-large-mnli": Published(
        "MIT", "lewis2019bart", "d7645e127eaf1aefc7862fd59a17a5aa8558b8ce", english_only=True
    ),
    "facebook/detr-resnet-50": Published("Apache-2.0", "carion2020detr", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"),
    "facebook/dinov2-small": Published("Apache-2.0", "oquab2023dinov2", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
    "google-bert/bert-base-uncased": Published(
        "Apache-2.0", "devlin2018bert", "86b5e0934494bd15c9632b12f734a8a67f723594"
    ),
    "google/flan-t5-large": Published(
        "Apache-2.0", "chung2022flan", "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a", english_only=True
    ),
    "sentence-transformers/all-MiniLM-L6-v2": Published(
        "Apache-2.0", "reimers2019sbert", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", english_only=True
    ),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": Published(
        "Apache-2.0", "reimers2019sbert", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "timm/ViT-B-16-SigLIP": Published(
        "Apache-2.0", "zhai2023siglip", "41f575766f40e752fdd1383e9565b7f02388c1c4", english_only=True
    ),
    "timm/ViT-B-16-SigLIP2": Published(
        "Apache-2.0", "tschannen2025siglip2", "eee10eff6dd8cabae2d7f379d4e8cfcd352030aa"
    ),
    "timm/efficientnet_b0.ra_in1k": Published(
        "Apache-2.0", "tan2019efficientnet", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"
    ),
    "timm/resnet50.a1_in1k": Published("Apache-2.0", "he2015resnet", "767268603ca0cb0bfe326fa87277f19c419566ef"),
    "timm/vgg16.tv_in1k": Published("BSD-3-Clause", "simonyan2014vgg", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "timm/vit_base_patch32_clip_224.openai": Published(
        "Apache-2.0", "radford2021clip", "a6f597a30f7b82c51704746581f9a4e41421e878", english_only=True
    ),
    "timm/vit_large_patch14_clip_224.openai": Published(
        "Apache-2.0", "radford2021clip", "18d0535469bb561bf468d76c1d73aa35156c922b", english_only=True
    ),
    "uclanlp/visualbert-vcr-coco-pre": Published(english_only=True),
}


def published(checkpoint: str) -> Published:
    return PUBLISHED.get(checkpoint.removeprefix("hf-hub:"), Published())
