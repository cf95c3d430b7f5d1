"""Small checkpoints with seeded random weights, each in its library's real format."""

import json
import string
from pathlib import Path

import torch
from safetensors.torch import save_file

from meme.support.checkpoints.published import published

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


def bert_tokenizer(folder):
    tokenizer().save_pretrained(folder)


def byte_tokenizer(folder):
    """vocab.json and merges.txt, as RoBERTa and BART have."""
    from tokenizers import ByteLevelBPETokenizer

    pieces = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces.train_from_iterator([f" {WORDS}"] * 2, 600, show_progress=False, special_tokens=special)
    folder.mkdir(parents=True, exist_ok=True)
    pieces.save_model(str(folder))
    return pieces.get_vocab_size()


def unigram_tokenizer(folder, kind="T5Tokenizer", special=("<pad>", "</s>", "<unk>"), **settings):
    """SentencePiece's vocabulary in a tokenizer.json, as T5, SigLIP and XLM-R have."""
    import transformers

    letters = string.ascii_letters + string.digits + string.punctuation
    pieces = [*(f"▁{word}" for word in [*WORDS.split(), *string.digits]), "▁", *letters]
    vocabulary = [(token, 0.0) for token in special] + [(piece, -1.0) for piece in pieces]
    getattr(transformers, kind)(vocab=vocabulary, **settings).save_pretrained(folder)
    return len(vocabulary)


def bigbird_tokenizer(folder):
    """A bare spiece.model that leaves white space as it is, with the published ids of its special tokens."""
    import sentencepiece

    folder.mkdir(parents=True, exist_ok=True)
    reserved = [f"<::::>{index}" for index in range(3, 100)]
    reserved[62:65] = "[CLS]", "[SEP]", "[MASK]"
    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(
                [*WORDS.split(), *string.ascii_letters, *string.digits, *string.punctuation]
                + [WORDS.replace("\n", " ")] * 20
            ),
            model_writer=file,
            model_type="unigram",
            vocab_size=400,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            character_coverage=1.0,
            pad_id=0,
            eos_id=1,
            bos_id=2,
            unk_id=100,
            user_defined_symbols=reserved,
            minloglevel=2,
        )
    return 400


def _save(folder, model_name, config_name, vocab_size=None, seed=0, pad_token_id=0, **settings):
    import transformers

    torch.manual_seed(seed)
    settings |= {"vocab_size": vocab_size or len(tokenizer()), "pad_token_id": pad_token_id}
    getattr(transformers, model_name)(getattr(transformers, config_name)(**settings)).save_pretrained(folder)


def bert(folder, seed=0):
    bert_tokenizer(folder)
    _save(folder, "BertModel", "BertConfig", seed=seed, max_position_embeddings=96, initializer_range=0.1, **BERT)


def multilingual_bert(folder):
    size = unigram_tokenizer(folder, "XLMRobertaTokenizer", ("<s>", "<pad>", "</s>", "<unk>", "<mask>"))
    _save(folder, "BertModel", "BertConfig", size, max_position_embeddings=96, initializer_range=0.1, **BERT)


def roberta(folder):
    sizes = {"max_position_embeddings": 98, "type_vocab_size": 1, "initializer_range": 0.1}
    _save(folder, "RobertaModel", "RobertaConfig", byte_tokenizer(folder), pad_token_id=1, **sizes, **BERT)


def entailment(folder):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    both = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    settings = {"pad_token_id": 1, "d_model": 32, "init_std": 0.2, **both}
    _save(folder, "BartForSequenceClassification", "BartConfig", byte_tokenizer(folder), **settings)


def t5(folder):
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 3, "num_heads": 2, "feed_forward_proj": "gated-gelu"}
    size = unigram_tokenizer(folder, extra_ids=0)
    _save(folder, "T5ForConditionalGeneration", "T5Config", size, decoder_start_token_id=0, **sizes)


def smolvlm(folder):
    import transformers

    byte_tokenizer(folder)
    words = transformers.GPT2Tokenizer.from_pretrained(folder, pad_token="<pad>")
    words.add_tokens(["<global-img>"], special_tokens=True)
    template = (
        "User:{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}<end_of_utterance>"
        "{% if add_generation_prompt %}Assistant:{% endif %}"
    )
    pixels = transformers.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = transformers.Idefics3Processor(pixels, words, image_seq_len=4, chat_template=template)
    processor.save_pretrained(folder)
    vision = BERT | {"image_size": 32, "patch_size": 8}
    text = BERT | {"model_type": "llama", "num_hidden_layers": 3, "vocab_size": len(words), "initializer_range": 0.2}
    settings = {"image_token_id": processor.image_token_id, "pad_token_id": 1, "initializer_range": 0.2}
    _save(
        folder, "Idefics3ForConditionalGeneration", "Idefics3Config", vision_config=vision, text_config=text, **settings
    )


def ner(folder):
    bert_tokenizer(folder)
    _save(folder, "BertForTokenClassification", "BertConfig", id2label=dict(enumerate(["O", "B-PER", "I-PER"])), **BERT)


def visualbert(folder, width=512):
    """It has no tokenizer of its own."""
    settings = {"visual_embedding_dim": width, "initializer_range": 0.1}
    _save(folder, "VisualBertForPreTraining", "VisualBertConfig", **settings, **BERT)


def bigbird(folder):
    sparse = {"block_size": 16, "num_random_blocks": 1, "max_position_embeddings": 2048, "initializer_range": 0.1}
    _save(folder, "BigBirdForPreTraining", "BigBirdConfig", bigbird_tokenizer(folder), **sparse, **BERT)


def clip(folder, **settings):
    import open_clip

    config = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 32, "patch_size": 8, "head_width": 16},
        "text_cfg": {"context_length": 24, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
        **settings,
    }
    torch.manual_seed(0)
    save_clip(folder, open_clip.CLIP(**config), config)


def letter_merges(*special):
    """A vocabulary and merges that join letters into words and spell any other character in bytes, as Llama's do."""
    words = [prefix + word for word in WORDS.split() for prefix in ("▁", "")]
    merges = list(dict.fromkeys((word[:end], word[end]) for word in words for end in range(1, len(word))))
    pieces = [*special, "▁", *string.ascii_lowercase]
    pieces += [*(f"<0x{byte:02X}>" for byte in range(256)), *map("".join, merges)]
    return {piece: index for index, piece in enumerate(pieces)}, merges


def gemma_tokenizer(**settings):
    from transformers import GemmaTokenizer

    vocabulary, merges = letter_merges("<pad>", "<eos>", "<bos>", "<unk>", "<mask>")
    return GemmaTokenizer(vocabulary, merges, add_bos_token=False, add_eos_token=True, **settings)


def siglip2(folder):
    words = gemma_tokenizer()
    words.save_pretrained(folder)
    siglip(folder, len(words))


def siglip(folder, size=None):
    import open_clip

    size = size or unigram_tokenizer(folder, extra_ids=0, pad_token="</s>")
    text = {"context_length": 16, "vocab_size": size, "width": 32, "heads": 2, "layers": 1}
    text |= {"hf_tokenizer_name": "nobody/nothing", "tokenizer_kwargs": {"clean": "canonicalize"}}
    config = {
        "embed_dim": 64,
        "vision_cfg": {"image_size": 160, "timm_model_name": "test_vit", "timm_pool": "map", "timm_proj": "none"},
        "text_cfg": text | {"no_causal_mask": True, "pool_type": "last"},
    }
    torch.manual_seed(0)
    save_clip(folder, open_clip.CustomTextCLIP(**config), config | {"custom_text": True}, resize_mode="squash")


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


def image_model(folder, model_name, processor, **settings):
    import transformers

    torch.manual_seed(0)
    model_class = getattr(transformers, model_name)
    model_class(model_class.config_class(**settings)).save_pretrained(folder)
    processor.save_pretrained(folder)


def dinov2(folder):
    from transformers import BitImageProcessor

    processor = BitImageProcessor(size={"shortest_edge": 40}, crop_size=32)
    image_model(folder, "Dinov2Model", processor, image_size=64, patch_size=8, initializer_range=0.1, **BERT)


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
    "timm/ViT-B-16-SigLIP2": siglip2,
    "timm/vit_large_patch14_clip_224.openai": lambda folder: clip(folder, quick_gelu=True),
    "tests/clip": clip,
    "sentence-transformers/all-MiniLM-L6-v2": bert,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": multilingual_bert,
    "timm/vit_base_patch32_clip_224.openai": lambda folder: clip(folder, quick_gelu=True),
    "google-bert/bert-base-uncased": bert,
    "FacebookAI/roberta-base": roberta,
    "timm/resnet50.a1_in1k": lambda folder: cnn(folder, "test_resnet"),
    "timm/vgg16.tv_in1k": lambda folder: cnn(folder, "resnet10t"),
    "timm/efficientnet_b0.ra_in1k": lambda folder: cnn(folder, "test_efficientnet"),
    "facebook/dinov2-small": dinov2,
    "facebook/detr-resnet-50": detr,
    "facebook/bart-large-mnli": entailment,
    "google/flan-t5-large": t5,
    "HuggingFaceTB/SmolVLM-256M-Instruct": smolvlm,
    "dslim/bert-base-NER": ner,
    "uclanlp/visualbert-vcr-coco-pre": visualbert,
    "google/bigbird-roberta-base": bigbird,
    "OFA-Sys/ofa-base": ofa,
    "torchvision/frcnn": lambda folder: frcnn(folder / "frcnn.pth"),
}


def snapshot(hub, name):
    return Path(hub, f"models--{name.replace('/', '--')}", "snapshots", published(name).commit or "5" * 40)


def fill_hub(hub):
    for name, write in STAND_INS.items():
        write(snapshot(hub, name))
        mark_as_downloaded(snapshot(hub, name))


def mark_as_downloaded(folder):
    """Leaves what a whole download leaves beside a snapshot: its branch and its list of files."""
    from huggingface_hub._tree_cache import TreeCacheEntry, write_tree_cache

    repository = folder.parents[1]
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs" / "main").write_text(folder.name)
    files = {path.name: TreeCacheEntry(path.stat().st_size, "0" * 40) for path in folder.iterdir()}
    write_tree_cache(str(repository), folder.name, files)
