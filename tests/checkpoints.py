"""Small checkpoints with seeded random weights, each in its library's real format."""

import json
import string
from pathlib import Path

import torch
from safetensors.torch import save_file

WORDS = """the a is and of not no saves steals suffers walks good bad poor day town cat dog fox owl bee ant elk yak
hero villain victim other red blue green story true false hoax said report filler key yes what category between"""
BERT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
OFA_CONFIG = json.loads((Path(__file__).parent / "fixtures" / "ofa_shapes.json").read_text())["reference"]["config"]


def tokenizer():
    from transformers import BertTokenizer

    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split(), *letters, *string.punctuation]
    pieces = dict.fromkeys([*pieces, *(f"##{letter}" for letter in letters)])
    return BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)})


def _save(folder, model_name, config_name, seed=0, **settings):
    import transformers

    torch.manual_seed(seed)
    words = tokenizer()
    config = getattr(transformers, config_name)(vocab_size=len(words), pad_token_id=0, **settings)
    getattr(transformers, model_name)(config).save_pretrained(folder)
    words.save_pretrained(folder)


def bert(folder, seed=0):
    _save(folder, "BertModel", "BertConfig", seed, max_position_embeddings=96, initializer_range=0.1, **BERT)


def entailment(folder):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    special = {"bos_token_id": 2, "eos_token_id": 3, "decoder_start_token_id": 3}
    _save(folder, "BartForSequenceClassification", "BartConfig", d_model=32, init_std=0.2, **both, **special)
    tokenizer().__class__(
        vocab=tokenizer().get_vocab(), model_input_names=["input_ids", "attention_mask"]
    ).save_pretrained(folder)


def t5(folder):
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 3, "num_heads": 2, "feed_forward_proj": "gated-gelu"}
    _save(folder, "T5ForConditionalGeneration", "T5Config", decoder_start_token_id=0, **sizes)


def ner(folder):
    _save(folder, "BertForTokenClassification", "BertConfig", id2label=dict(enumerate(["O", "B-PER", "I-PER"])), **BERT)


def visualbert(folder, width=512):
    _save(
        folder,
        "VisualBertForPreTraining",
        "VisualBertConfig",
        visual_embedding_dim=width,
        initializer_range=0.1,
        **BERT,
    )


def bigbird(folder):
    sparse = {"block_size": 16, "num_random_blocks": 1, "max_position_embeddings": 2048, "sep_token_id": 3}
    _save(folder, "BigBirdForPreTraining", "BigBirdConfig", initializer_range=0.1, **sparse, **BERT)


def clip(folder):
    import open_clip

    config = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 32, "patch_size": 8, "head_width": 16},
        "text_cfg": {"context_length": 24, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
    }
    torch.manual_seed(0)
    save_clip(folder, open_clip.CLIP(**config), config)


def siglip(folder):
    import open_clip

    text = {"context_length": 16, "vocab_size": len(tokenizer()), "width": 32, "heads": 2, "layers": 1}
    config = {
        "embed_dim": 64,
        "vision_cfg": {"image_size": 160, "timm_model_name": "test_vit", "timm_pool": "map", "timm_proj": "none"},
        "text_cfg": text | {"no_causal_mask": True, "pool_type": "last", "hf_tokenizer_name": "nobody/nothing"},
    }
    torch.manual_seed(0)
    save_clip(folder, open_clip.CustomTextCLIP(**config), config | {"custom_text": True}, resize_mode="squash")
    tokenizer().save_pretrained(folder)


def save_clip(folder, model, config, **preprocess):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(model.state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config, "preprocess_cfg": preprocess}))


def cnn(folder, architecture, **settings):
    import timm
    from timm.models._hub import save_for_hf

    torch.manual_seed(0)
    model = timm.create_model(architecture, **settings)
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1 and name.endswith("weight"):
            parameter.data.uniform_(0.5, 1)
    for _ in range(3):  # So that batch norms hold statistics of their own.
        model(torch.randn(2, *model.pretrained_cfg["input_size"]) + 0.5)
    save_for_hf(model, folder, model_args=settings, safe_serialization=True)


def detr(folder):
    from transformers import DetrConfig, DetrForObjectDetection, DetrImageProcessor, ResNetConfig

    torch.manual_seed(0)
    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1] * 4, out_features=["stage4"])
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    config = DetrConfig(backbone_config=backbone, d_model=32, num_queries=50, num_labels=5, init_std=0.3, **both)
    DetrForObjectDetection(config).save_pretrained(folder)
    DetrImageProcessor(size={"shortest_edge": 64, "longest_edge": 128}).save_pretrained(folder)


def frcnn(path):
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    torch.manual_seed(0)
    state = FasterRCNN(resnet_fpn_backbone(backbone_name="resnet50", weights=None), 91).state_dict()
    for name in state:
        if name.endswith("bn3.weight"):  # Untrained residual branches would double the scale at every block.
            state[name] *= 0.2
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state, path)


def ofa(folder):
    from tokenizers import ByteLevelBPETokenizer

    from meme.finetune.ofa.config import OfaConfig
    from meme.finetune.ofa.model import OfaModel

    folder.mkdir(parents=True, exist_ok=True)
    pieces = ByteLevelBPETokenizer()
    # Few merges, so that labels take several tokens and share their first.
    pieces.train_from_iterator(
        [f" {WORDS}"] * 2, 280, show_progress=False, special_tokens=["<s>", "<pad>", "</s>", "<unk>"]
    )
    pieces.save_model(str(folder))
    config = OFA_CONFIG | {"vocab_size": pieces.get_vocab_size(), "dropout": 0.0}
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "ofa", "normformer": True}))
    torch.manual_seed(0)
    state = OfaModel(OfaConfig(**config)).state_dict()
    for name in state:
        if name.endswith("bn3.weight") or name == "encoder.embed_tokens.weight" or "rel_pos" in name:
            state[name] *= 0.2
    torch.save({name: tensor.clone() for name, tensor in state.items()}, folder / "pytorch_model.bin")


# The tests' own hub cache holds these under the real names, so that defaults and presets run without a download.
STAND_INS = {
    "timm/ViT-B-16-SigLIP": siglip,
    "tests/clip": clip,
    "sentence-transformers/all-MiniLM-L6-v2": bert,
    "FacebookAI/roberta-base": bert,
    "timm/resnet50.a1_in1k": lambda folder: cnn(folder, "test_resnet"),
    "timm/vgg16.tv_in1k": lambda folder: cnn(folder, "resnet10t"),
    "timm/efficientnet_b0.ra_in1k": lambda folder: cnn(folder, "test_efficientnet"),
    "facebook/detr-resnet-50": detr,
    "facebook/bart-large-mnli": entailment,
    "google/flan-t5-large": t5,
    "dslim/bert-base-NER": ner,
    "uclanlp/visualbert-vcr-coco-pre": visualbert,
    "google/bigbird-roberta-base": bigbird,
    "OFA-Sys/ofa-base": ofa,
    "torchvision/frcnn": lambda folder: frcnn(folder / "frcnn.pth"),
}


def snapshot(hub, name):
    return Path(hub, f"models--{name.replace('/', '--')}", "snapshots", "small")


def fill_hub(hub):
    for name, write in STAND_INS.items():
        write(snapshot(hub, name))
        (refs := snapshot(hub, name).parents[1] / "refs").mkdir()
        (refs / "main").write_text("small")
