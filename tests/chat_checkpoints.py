"""Small chat models with seeded random weights, in transformers' real format: decoders, and those that also see."""

import torch
import transformers
from checkpoints import BERT, byte_tokenizer, letter_merges, smolvlm

CHATML = (
    "<|im_start|>system\nyou walk the town<|im_end|>\n<|im_start|>user\n{{ messages[0].content | trim }}<|im_end|>\n"
    "{% if add_generation_prompt %}<|im_start|>assistant\n"
    "{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}"
)
INSTRUCT = "{{ bos_token }}[INST] {{ messages[0].content }} [/INST]"
LLAMA = BERT | {"num_hidden_layers": 3, "num_key_value_heads": 1, "head_dim": 16, "initializer_range": 0.2}
VISION = BERT | {"image_size": 32, "patch_size": 8, "initializer_range": 0.2}

DECODERS = {
    "llama": LLAMA,
    "gpt2": {"n_embd": 32, "n_layer": 3, "n_head": 2, "initializer_range": 0.2},
    # Windows that the questions of the tests pass, but the encoder's own trial does not.
    "mistral": LLAMA | {"sliding_window": 44},
    "gpt_neo": {
        "hidden_size": 32,
        "num_layers": 3,
        "num_heads": 2,
        "attention_types": [[["local"], 3]],
        "window_size": 96,
        "initializer_range": 0.2,
    },
    "llama4_text": LLAMA | {"attention_chunk_size": 64, "intermediate_size_mlp": 32, "num_local_experts": 2},
    "bloom": {"hidden_size": 32, "n_layer": 3, "n_head": 2, "initializer_range": 0.2},
    "mpt": {"d_model": 32, "n_layers": 3, "n_heads": 2, "initializer_range": 0.2},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 3, "state_size": 4},
    "lfm2": LLAMA | {"layer_types": ["conv", "full_attention", "conv"]},
}
"""By model type: rotary and learned positions, sliding windows, ALiBi, state-space layers and convolutions."""


def chatml_tokenizer(folder, *special):
    """Bytes, as SmolLM2 and Qwen have. Like Qwen's, its marks for reasoning are added tokens, but not special ones."""
    byte_tokenizer(folder)
    words = transformers.GPT2Tokenizer.from_pretrained(folder, pad_token="<pad>", chat_template=CHATML)
    words.add_tokens(["<|im_start|>", "<|im_end|>", *special], special_tokens=True)
    words.add_tokens(["<think>", "</think>"])
    return words


def llama_tokenizer(**settings):
    """A word takes in the space before it, so a text's tokens depend on where it stands in the template."""
    vocabulary, merges = letter_merges("<unk>", "<s>", "</s>")
    return transformers.LlamaTokenizer(vocabulary, merges, add_bos_token=True, pad_token="</s>", **settings)


def decoder(folder, model_type="llama", words=None, **settings):
    words = words or chatml_tokenizer(folder)
    words.save_pretrained(folder)
    settings = DECODERS[model_type] | settings
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(words), pad_token_id=1, **settings)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)


def _turn(before, image, after):
    parts = "{% for part in messages[0].content %}{{ part.text or '" + image + "' }}{% endfor %}"
    return before + parts + "{% if add_generation_prompt %}" + after + "{% endif %}"


def _save_with(processor, folder, model_type, text, **settings):
    processor.save_pretrained(folder)
    text = LLAMA | text | {"vocab_size": len(processor.tokenizer)}
    config = transformers.AutoConfig.for_model(model_type, text_config=text, **settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    for weights in model.parameters():
        if weights.ndim == 2:  # Some projections start at or near zero, where the image would not count.
            weights.data.normal_(0, 0.2)
    model.save_pretrained(folder)


def llava(folder):
    words = llama_tokenizer(extra_special_tokens={"image_token": "<image>"})
    pixels = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    template = _turn("USER: ", "<image>\\n", " ASSISTANT:")
    processor = transformers.LlavaProcessor(pixels, words, 8, "default", template, num_additional_image_tokens=1)
    vision = VISION | {"model_type": "clip_vision_model"}
    text = {"model_type": "llama"}
    _save_with(processor, folder, "llava", text, vision_config=vision, image_token_id=words.image_token_id)


def gemma3(folder):
    """Its image's tokens attend to each other in both directions, as the processor's token types tell it."""
    marks = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    words = llama_tokenizer(extra_special_tokens=marks)
    pixels = transformers.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    template = _turn("{{ bos_token }}user\n", "<start_of_image>", "</s>model\n")
    processor = transformers.Gemma3Processor(pixels, words, template, image_seq_length=4)
    ids = {f"{name}_index": words.convert_tokens_to_ids(mark) for name, mark in marks.items()}
    _save_with(processor, folder, "gemma3", {"sliding_window": 16}, vision_config=VISION, mm_tokens_per_image=4, **ids)


def internvl(folder):
    """It cuts an image into tiles by its shape, and gives tokens for each tile."""
    marks = {"start_image_token": "<img>", "end_image_token": "</img>", "context_image_token": "<IMG_CONTEXT>"}
    words = llama_tokenizer(extra_special_tokens=marks | {"video_token": "<video>"})
    pixels = transformers.GotOcr2ImageProcessor(size={"height": 32, "width": 32}, max_patches=4)
    template = _turn("user\n", "<IMG_CONTEXT>\\n", "</s>assistant\n")
    processor = transformers.InternVLProcessor(pixels, words, transformers.InternVLVideoProcessor(), 4, template)
    settings = {"vision_config": VISION, "image_token_id": words.context_image_token_id}
    _save_with(processor, folder, "internvl", {"model_type": "qwen2"}, **settings)


def llama4(folder):
    """It has no base model apart from its head."""
    marks = "image image_start image_end patch tile_x_separator tile_y_separator"
    words = chatml_tokenizer(folder, *(f"<|{mark}|>" for mark in marks.split()))
    pixels = transformers.Llama4ImageProcessor(size={"height": 32, "width": 32}, max_patches=4)
    template = _turn("<|im_start|>user\n", "<|image|>", "<|im_end|>assistant\n")
    processor = transformers.Llama4Processor(pixels, words, patch_size=8, chat_template=template)
    widths = {"intermediate_size": 128, "vision_output_dim": 32, "projector_input_dim": 32, "projector_output_dim": 32}
    settings = {"vision_config": VISION | widths, "image_token_index": words.convert_tokens_to_ids("<|patch|>")}
    _save_with(processor, folder, "llama4", DECODERS["llama4_text"], **settings)


def _qwen(folder, version, vision):
    marks = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
    words = chatml_tokenizer(folder, *(f"<|{mark}|>" for mark in marks.values()))
    ids = {f"{name}_token_id": words.convert_tokens_to_ids(f"<|{mark}|>") for name, mark in marks.items()}
    pixels = transformers.Qwen2VLImageProcessor(size={"shortest_edge": 16**2, "longest_edge": 64**2}, patch_size=8)
    template = _turn("<|im_start|>user\n", "<|vision_start|><|image_pad|><|vision_end|>", "<|im_end|>assistant\n")
    videos = getattr(transformers, f"Qwen{version}VLVideoProcessor")()
    processor = getattr(transformers, f"Qwen{version}VLProcessor")(pixels, words, videos, template)
    text = {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}}
    vision |= {"depth": 2, "num_heads": 2, "patch_size": 8, "hidden_size": 32}
    _save_with(processor, folder, f"qwen{version}_vl", text, vision_config=vision, **ids)


def qwen2_vl(folder):
    """It keeps each image's shape, and numbers its tokens by row and column."""
    _qwen(folder, 2, {"embed_dim": 32})


def qwen3_vl(folder):
    """It also hands the decoder's first layers a set of the image's tokens each."""
    sizes = {"intermediate_size": 32, "out_hidden_size": 32, "num_position_embeddings": 16}
    _qwen(folder, 3, sizes | {"deepstack_visual_indexes": [0, 1]})


VISION_LANGUAGE = {write.__name__: write for write in (smolvlm, llava, gemma3, internvl, llama4, qwen2_vl, qwen3_vl)}
